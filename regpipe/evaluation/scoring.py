"""One estimate against its pair's reference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regpipe.datasets.pair_lists import ListedPair, PairList
from regpipe.evaluation import metrics
from regpipe.geometry.transforms import rms_distance
from regpipe.geometry.voxels import middle_and_reach

_DEFAULT_TOLERANCE = 0.05  # of the source's median distance from its middle
_OVERLAP_RADIUS = 0.05  # metres

Points = Callable[[int], np.ndarray]  # a scene's scans by number


@dataclass(frozen=True)
class Score:
    """A test that does not apply to the pair is None. One without an estimate is failed."""

    registered: bool | None = None  # rmse <= tolerance, or within the scene's pose limits
    pose_close: bool | None = None  # within 15 degrees and 0.3 m
    rmse: float | None = None
    tolerance: float | None = None
    rotation_error: float | None = None
    translation_error: float | None = None

    @property
    def right(self) -> bool | None:
        """By either test."""
        tests = [test for test in (self.registered, self.pose_close) if test is not None]
        return any(tests) if tests else None


def _tolerance(pair: ListedPair, points: Points) -> float:
    return pair.tolerance or _DEFAULT_TOLERANCE * middle_and_reach(points(pair.source))[1]


def missed(scene: PairList, pair: ListedPair) -> Score:
    """The score of a pair that has no estimate."""
    if pair.reference is None:
        return Score()
    if scene.is_log and not scene.limits:
        return Score(None if pair.information is None else False, False)
    return Score(False)


def score(scene: PairList, pair: ListedPair, estimate: np.ndarray, points: Points) -> Score:
    if pair.reference is None:
        return Score()
    rotation = metrics.rotation_error(pair.reference, estimate)
    translation = metrics.translation_error(pair.reference, estimate)
    if scene.limits:
        within = rotation < scene.limits.degrees and translation < scene.limits.metres
        return Score(within, None, None, None, rotation, translation)
    if not scene.is_log:
        # A list may be in any units, so a limit in metres means nothing there.
        limit = _tolerance(pair, points)
        rmse = rms_distance(estimate, pair.reference, points(pair.source))
        return Score(rmse <= limit, None, rmse, limit, rotation, translation)
    close = rotation < metrics.ROTATION and translation < metrics.TRANSLATION
    if pair.information is None:
        return Score(None, close, None, None, rotation, translation)
    rmse = metrics.information_rmse(pair.reference, estimate, pair.information)
    return Score(rmse <= metrics.RMSE, close, rmse, metrics.RMSE, rotation, translation)


def true_overlap(scene: PairList, pair: ListedPair, points: Points) -> float | None:
    """The listed overlap, or else the one under the reference."""
    if pair.overlap is not None or pair.reference is None:
        return pair.overlap
    radius = _OVERLAP_RADIUS if scene.is_log else _tolerance(pair, points)
    return metrics.overlap(points(pair.source), points(pair.target), pair.reference, radius)
