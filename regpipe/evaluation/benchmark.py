"""Register and score every pair of a benchmark, or score another method's poses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from regpipe.datasets.fragments import read_fragment
from regpipe.datasets.logs import read_log
from regpipe.datasets.pair_lists import ListedPair, PairList
from regpipe.errors import InputError
from regpipe.evaluation import scoring
from regpipe.evaluation.feature_match import match_pairs
from regpipe.evaluation.tasks import DISTANCE_FACTORS, Register
from regpipe.io.matrix import check_matrix
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Fragment, Record

_HELD_SCANS = 8


@dataclass(frozen=True)
class Row:
    """One pair's outcome."""

    scene: PairList
    pair: ListedPair
    estimate: np.ndarray | None  # between the frames of the files as stored
    error: str = ""
    result: Record = field(default_factory=dict)  # the pipeline's
    inlier_curves: dict[int, np.ndarray] = field(default_factory=dict)  # by count of keypoints
    score: scoring.Score = field(default_factory=scoring.Score)
    overlap: float | None = None

    @property
    def counted(self) -> bool:
        """Whether registration recall includes this pair."""
        return self.score.registered is not None and not self.scene.is_consecutive(self.pair)

    @property
    def inlier_ratios(self) -> dict[int, float]:
        at = DISTANCE_FACTORS.tolist().index(1)
        return {count: float(curve[at]) for count, curve in self.inlier_curves.items()}


def _scored(rows: list[Row]) -> Iterator[Row]:
    read = lru_cache(_HELD_SCANS)(read_fragment)
    for row in rows:
        scene, pair = row.scene, row.pair

        def points(number: int, scene: PairList = scene) -> np.ndarray:
            return read(scene.file(number))

        row = replace(row, score=scoring.missed(scene, pair))
        try:
            if row.estimate is not None:
                row = replace(row, score=scoring.score(scene, pair, row.estimate, points))
            row = replace(row, overlap=scoring.true_overlap(scene, pair, points))
        except InputError as error:
            row = replace(row, error=row.error or str(error))
        yield row


def run_benchmark(
    scenes: Sequence[PairList], batch: Batch, keypoints: Sequence[int] = (), rotated: bool = False
) -> list[Row]:
    """Feature-match recall is measured at each count in `keypoints`."""
    seed = batch.job.config.seed if rotated else None
    fragments = {
        scene: {number: Fragment.of(scene.file(number), seed) for number in scene.names}
        for scene in scenes
    }
    pairs = [(scene, pair) for scene in scenes for pair in scene.pairs]
    tasks = [Register(fragments[s][pair.source], fragments[s][pair.target]) for s, pair in pairs]
    results = batch.run("Registering", tasks)
    matches = match_pairs(batch, fragments, keypoints) if keypoints else {}
    nothing = np.zeros((len(keypoints), len(DISTANCE_FACTORS)))
    rows = []
    for (scene, pair), result in zip(pairs, results, strict=True):
        match = matches.get(pair, {})
        curves = np.array(match.get("inlier_ratios", nothing))
        rows.append(
            Row(
                scene,
                pair,
                estimate=None if "error" in result else np.array(result["transform"]),
                error=result.get("error") or match.get("error", ""),
                result=result,
                inlier_curves=dict(zip(keypoints, curves, strict=True)) if match else {},
            )
        )
    return list(batch.track(_scored(rows), len(rows), "Scoring"))


def score_poses(scenes: Sequence[PairList], folder: Path) -> list[Row]:
    """Score each `folder/SCENE/est.log`. A pair without a rigid pose there is a miss."""
    rows = []
    for scene in scenes:
        log = read_log(folder / scene.name / "est.log")
        for pair in scene.pairs:
            if (pose := log.get((pair.target, pair.source))) is None:
                rows.append(Row(scene, pair, None, "est.log lacks this pair"))
                continue
            try:
                rows.append(Row(scene, pair, check_matrix(pose, "its pose in est.log")))
            except InputError as error:
                rows.append(Row(scene, pair, None, str(error)))
    return list(_scored(rows))
