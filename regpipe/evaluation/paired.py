"""Two runs of a benchmark, compared on the pairs that both have."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from regpipe.errors import InputError
from regpipe.evaluation import metrics
from regpipe.evaluation.intervals import change_interval, mean_interval
from regpipe.evaluation.outputs import PAIRS, read_summary
from regpipe.evaluation.summary import Figures
from regpipe.io.formats import naming
from regpipe.report.tables import cell, interval_text, markdown_table

Key = tuple[str, str, str]  # scene, source and target
Outcomes = dict[str, dict[Key, float]]  # by figure

_SHOWN_CHANGES = 20
_HEADINGS = {
    "registration_recall": "RR",
    "pose_recall": "RR pose",
    "feature_match_recall": "FMR",
    "inlier_ratio": "IR",
}


def _outcomes(folder: Path, keypoints: str | None) -> Outcomes:
    columns: dict[str, tuple[str, Callable[[float], float]]] = {
        "registration_recall": ("registered", float),
        "pose_recall": ("pose_close", float),
        "feature_match_recall": (f"inlier_ratio_{keypoints}", lambda r: r > metrics.INLIER_RATIO),
        "inlier_ratio": (f"inlier_ratio_{keypoints}", float),
    }
    path = folder / PAIRS
    with naming(path), path.open(encoding="utf-8-sig", newline="") as stream:
        try:
            rows = {(r["scene"], r["source"], r["target"]): r for r in csv.DictReader(stream)}
            return {
                name: {
                    key: float(convert(float(row[column])))
                    for key, row in rows.items()
                    if row.get(column) and (column != "registered" or row["counted"] == "1")
                }
                for name, (column, convert) in columns.items()
            }
        except (KeyError, ValueError, csv.Error) as error:
            raise InputError("is damaged, or not from regpipe benchmark") from error


def _compared(run: dict[Key, float], baseline: dict[Key, float], is_test: bool) -> Figures:
    """Means are over scenes, as in a run's own summary."""
    scenes: dict[str, list[Key]] = {}
    for key in sorted(run.keys() & baseline.keys()):
        scenes.setdefault(key[0], []).append(key)
    changes = [[run[key] - baseline[key] for key in keys] for keys in scenes.values()]
    now, before = (
        float(np.mean([np.mean([values[key] for key in keys]) for keys in scenes.values()]))
        for values in (run, baseline)
    )
    shared = [key for keys in scenes.values() for key in keys]
    better = [key for key in shared if run[key] > baseline[key]]
    worse = [key for key in shared if run[key] < baseline[key]]
    changed = len(better) + len(worse)
    return {
        "pairs": len(shared),
        "run": now,
        "baseline": before,
        "change": now - before,
        "interval": change_interval(changes) if is_test else mean_interval(changes),
        "p_value": float(binomtest(len(better), changed).pvalue) if changed else 1.0,
        "better": better,
        "worse": worse,
    }


def compare_runs(run: Path, baseline: Path) -> Figures:
    """Feature matches are compared at the largest count of keypoints that both runs have."""
    counts = [set(read_summary(folder)["keypoints"]) for folder in (run, baseline)]
    keypoints = max(counts[0] & counts[1], key=int, default=None)
    now, before = _outcomes(run, keypoints), _outcomes(baseline, keypoints)
    figures = {
        name: _compared(now[name], before[name], is_test=name != "inlier_ratio")
        for name in now
        if now[name].keys() & before[name].keys()
    }
    if not figures:
        raise InputError(f"{run} and {baseline} have no scored pair in common")
    return {"format_version": 1, "run": str(run), "baseline": str(baseline), "figures": figures}


def comparison_text(comparison: Figures) -> str:
    figures = comparison["figures"]
    headings = "Figure (%)", "Pairs", "Run", "Baseline", "Change", "95 % interval"
    rows = [
        [
            _HEADINGS[name],
            str(own["pairs"]),
            *(cell(own[key], 100, ".1f") for key in ("run", "baseline")),
            cell(own["change"], 100, "+.1f"),
            interval_text(own["interval"], "+.1f"),
            *(str(len(own[key])) for key in ("better", "worse")),
            f"{own['p_value']:.2g}",
        ]
        for name, own in figures.items()
    ]
    recall = figures.get("registration_recall", {})
    changes = [
        f"- {scene}, {source} to {target}: registered by the {winner} only"
        for side, winner in (("worse", "baseline"), ("better", "run"))
        for scene, source, target in recall.get(side, [])
    ]
    if len(changes) > _SHOWN_CHANGES:
        changes[_SHOWN_CHANGES:] = ["- --json lists the others."]
    table = markdown_table([*headings, "Better", "Worse", "p"], rows)
    return "\n\n".join(filter(None, [table, "\n".join(changes)])) + "\n"
