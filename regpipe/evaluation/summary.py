"""From pairs to a paper's figures: within each scene, then over scenes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from regpipe.evaluation import metrics
from regpipe.evaluation.benchmark import Row
from regpipe.evaluation.intervals import Groups, mean_interval, share_interval

Figures = dict[str, Any]  # JSON. A figure that no pair supports is None.

_SCENE_MEANS = (
    "registration_recall",
    "pose_recall",
    "feature_match_recall",
    "inlier_ratio",
    "rotation_error",
    "translation_error",
)


def mean(values: Iterable[Any], average: Callable[[list], Any] = np.mean) -> float | None:
    """Of the values that are not None."""
    known = [value for value in values if value is not None]
    return float(average(known)) if known else None


def by_scene(rows: Iterable[Row]) -> dict[str, list[Row]]:
    scenes: dict[str, list[Row]] = {}
    for row in rows:
        scenes.setdefault(row.scene.name, []).append(row)
    return scenes


def _matching(rows: Sequence[Row], count: int) -> Figures:
    ratios = [row.inlier_ratios[count] for row in rows if count in row.inlier_curves]
    return {
        "feature_match_recall": mean(ratio > metrics.INLIER_RATIO for ratio in ratios),
        "inlier_ratio": mean(ratios),
    }


def _figures(rows: Sequence[Row], keypoints: int) -> Figures:
    right = [row for row in rows if row.score.right]
    ran = [row for row in rows if "verdict" in row.result]
    aligned = [row for row in ran if row.result["verdict"] == "aligned"]
    stages = ran[0].result["stage_seconds"] if ran else {}
    wanted = [row for row in rows if not row.scene.is_consecutive(row.pair)]
    return {
        "registration_recall": mean(row.score.registered for row in rows if row.counted),
        "pose_recall": mean(row.score.pose_close for row in rows),
        **_matching(rows, keypoints),
        "rotation_error": mean((row.score.rotation_error for row in right), np.median),
        "translation_error": mean((row.score.translation_error for row in right), np.median),
        "pairs": len(rows),
        "scored_pairs": sum(row.counted for row in rows),
        "unscored_pairs": sum(not row.counted for row in wanted),
        "error_pairs": sum(bool(row.error) for row in rows),
        "verdicts": dict(sorted(Counter(row.result["verdict"] for row in ran).items())),
        "aligned_share": len(aligned) / len(ran) if ran else None,
        "aligned_precision": mean(row.score.right for row in aligned),
        "aligned_recall": mean(
            row.result["verdict"] == "aligned" for row in ran if row.score.right
        ),
        "median_seconds": mean((row.result["seconds"] for row in ran), np.median),
        "mean_seconds": mean(row.result["seconds"] for row in ran),
        "stage_seconds": {s: mean(row.result["stage_seconds"][s] for row in ran) for s in stages},
    }


def _over_scenes(scenes: Sequence[Figures], names: Iterable[str]) -> Figures:
    return {name: mean(scene[name] for scene in scenes) for name in names}


def _intervals(scenes: Iterable[Sequence[Row]], keypoints: int) -> Figures:
    """Of the means over scenes."""
    rows = list(scenes)

    def known(value: Callable[[Row], Any]) -> list[list[float]]:
        groups = ([float(v) for v in map(value, own) if v is not None] for own in rows)
        return [group for group in groups if group]

    ratios = known(lambda row: row.inlier_ratios.get(keypoints))
    tests: dict[str, Groups] = {
        "registration_recall": known(lambda row: row.score.registered if row.counted else None),
        "pose_recall": known(lambda row: row.score.pose_close),
        "feature_match_recall": [[r > metrics.INLIER_RATIO for r in own] for own in ratios],
    }
    shares = {name: list(share_interval(own)) if own else None for name, own in tests.items()}
    ends = mean_interval(ratios)
    return shares | {"inlier_ratio": ends and np.clip(ends, 0, 1).tolist()}


def _problem(row: Row) -> str:
    if row.error or row.counted or row.scene.is_consecutive(row.pair) or row.pair.reference is None:
        return row.error
    return "not in registration recall, since it has no information matrix in gt.info"


def summarise(rows: Sequence[Row]) -> Figures:
    """Recalls and errors are means over scenes. Counts, verdicts and times pool all pairs."""
    counts = sorted({count for row in rows for count in row.inlier_curves}, reverse=True)
    most, groups = max(counts, default=0), by_scene(rows)
    scenes = {name: _figures(own, most) for name, own in groups.items()}
    pooled = _figures(rows, most)
    sweep = {count: [_matching(own, count) for own in groups.values()] for count in counts}
    return {
        **pooled,
        **_over_scenes(list(scenes.values()), _SCENE_MEANS),
        "intervals": _intervals(groups.values(), most),
        "pose_limits": rows[0].scene.limits and rows[0].scene.limits._asdict(),
        "pooled": {name: pooled[name] for name in _SCENE_MEANS},
        "keypoints": {str(count): _over_scenes(own, own[0]) for count, own in sweep.items()},
        "scenes": scenes,
        "problems": [
            {
                "scene": row.scene.name,
                "source": row.scene.names[row.pair.source],
                "target": row.scene.names[row.pair.target],
                "problem": problem,
            }
            for row in rows
            if (problem := _problem(row))
        ],
    }
