"""Recall against each of its thresholds, and against overlap."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from regpipe.evaluation import metrics
from regpipe.evaluation.benchmark import Row
from regpipe.evaluation.summary import by_scene, mean
from regpipe.evaluation.tasks import DISTANCE_FACTORS
from regpipe.io import atomic_path

_STEPS = np.linspace(0, 2, 101)  # of a threshold
_OVERLAP_BINS = 10


class Curve(NamedTuple):
    x_label: str
    y_label: str
    x: np.ndarray
    recall: np.ndarray
    threshold: float | None  # the one behind the reported figure


def _recall(rows: Sequence[Row], passes: Callable[[Row], np.ndarray]) -> np.ndarray:
    scenes = by_scene(rows).values()
    return np.mean([np.mean([passes(row) for row in own], axis=0) for own in scenes], axis=0)


def _matching_curves(rows: Sequence[Row], in_metres: bool) -> Iterator[Curve]:
    count = max(rows[0].inlier_curves)
    name = f"Feature-match recall, {count:,} keypoints"
    label, unit = "Inlier distance (m)", metrics.INLIER_DISTANCE
    if not in_metres:
        label, unit = "Inlier distance (of two voxels)", 1.0
    recall = _recall(rows, lambda row: row.inlier_curves[count] > metrics.INLIER_RATIO)
    yield Curve(label, name, unit * DISTANCE_FACTORS, recall, unit)
    ratios = 2 * metrics.INLIER_RATIO * _STEPS
    recall = _recall(rows, lambda row: row.inlier_ratios[count] > ratios)
    yield Curve("Inlier ratio threshold", name, ratios, recall, metrics.INLIER_RATIO)


def _pose_curves(rows: Sequence[Row]) -> Iterator[Curve]:
    def within(row: Row, rotation: np.ndarray | float, shift: np.ndarray | float) -> np.ndarray:
        errors = np.array([row.score.rotation_error, row.score.translation_error], float)
        return (errors[0] < rotation) & (errors[1] < shift)  # None becomes NaN, which fails

    degrees, metres = rows[0].scene.limits or (metrics.ROTATION, metrics.TRANSLATION)
    angles, shifts = degrees * _STEPS, metres * _STEPS
    recall = _recall(rows, lambda row: within(row, angles, metres))
    yield Curve("Rotation threshold (degrees)", "Pose recall", angles, recall, degrees)
    recall = _recall(rows, lambda row: within(row, degrees, shifts))
    yield Curve("Translation threshold (m)", "Pose recall", shifts, recall, metres)


def _rmse_curve(rows: Sequence[Row], in_metres: bool) -> Curve:
    def within(row: Row) -> np.ndarray:
        rmse, tolerance = np.array([row.score.rmse, row.score.tolerance], float)
        return rmse <= tolerance * _STEPS

    label, unit = ("m", metrics.RMSE) if in_metres else ("of the tolerance", 1.0)
    recall = _recall(rows, within)
    return Curve(f"RMSE threshold ({label})", "Registration recall", unit * _STEPS, recall, unit)


def _overlap_curve(rows: Sequence[Row]) -> Curve:
    bins = np.array([row.overlap for row in rows], float) * _OVERLAP_BINS // 1
    bins = np.minimum(bins, _OVERLAP_BINS - 1)
    recall = [
        mean(row.score.registered for row, own in zip(rows, bins, strict=True) if own == number)
        for number in range(_OVERLAP_BINS)
    ]
    middles = (np.arange(_OVERLAP_BINS) + 0.5) / _OVERLAP_BINS
    return Curve("Overlap", "Registration recall, pooled", middles, np.array(recall, float), None)


def recall_curves(rows: Sequence[Row]) -> list[Curve]:
    """Those that the rows support."""
    curves: list[Curve] = []
    in_metres = rows[0].scene.is_log
    if matched := [row for row in rows if row.inlier_curves]:
        curves += _matching_curves(matched, in_metres)
    if in_metres or rows[0].scene.limits:
        curves += _pose_curves(rows)
    if counted := [row for row in rows if row.counted and not row.scene.limits]:
        curves += [_rmse_curve(counted, in_metres), _overlap_curve(counted)]
    return curves


def save_recall_plots(path: Path, rows: Sequence[Row]) -> None:
    """Pairs without references give no picture."""
    path.unlink(missing_ok=True)
    if not (curves := recall_curves(rows)):
        return
    figure = Figure(figsize=(9, 1.7 * len(curves)), layout="constrained")
    for axes, curve in zip(figure.subplots(len(curves) // 2, 2).flat, curves, strict=True):
        axes.plot(curve.x, 100 * curve.recall, "o-" if curve.threshold is None else "-")
        if curve.threshold is not None:
            axes.axvline(curve.threshold, color="grey", linestyle=":")
        axes.set(xlabel=curve.x_label, ylabel="%", title=curve.y_label, ylim=(-2, 102))
        axes.locator_params("x", nbins=6)
        axes.grid(alpha=0.3)
    with atomic_path(path) as temporary:
        figure.savefig(temporary)
