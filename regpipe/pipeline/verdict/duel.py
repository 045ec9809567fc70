"""Two poses compared place by place, on real points.

The odds of a pose average over all its surface, in which a boss or a mast is lost. A duel counts
only the places that one pose fits and the other contradicts. Surface that a pose merely moves out
of the other scan's sight counts for nothing, so a larger overlap alone never wins.
"""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, dot
from regpipe.geometry.grid import nearest
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE
from regpipe.pipeline.view import View

_SAMPLE = 5000  # cells of each scan
_REACH = 4.0  # voxels: further from a surface, a point may be on something that it never saw
_DEVIATIONS = 4.0  # median gaps within which a point fits: about three standard deviations
_LEAST_TOLERANCE = 0.08  # voxels: a candidate's pose is no more exact
_RATIO = 2.5  # by which the winner's places outnumber the loser's, which noise gives to both
_LEAD = 6.0  # places, besides


class Reading(NamedTuple):
    """Each sampled point's gap to the other scan under one pose, in voxels."""

    gaps: np.ndarray  # infinite where the other scan is out of reach
    covered: np.ndarray  # whether the other scan goes on all around, so that a gap contradicts it


class _Side(NamedTuple):
    points: np.ndarray
    other: View

    def read(self, pose: np.ndarray) -> Reading:
        points, cloud = transform_points(pose, self.points), self.other.cloud
        met = contact(cloud.surface.grid, cloud.surface.normals, points, _REACH)
        real = nearest(cloud.detail_grid, DETAIL_SCALE * points, DETAIL_SCALE)
        offsets = points - cloud.detail_grid.points[real] / DETAIL_SCALE
        height = np.where(real >= 0, np.abs(dot(offsets, met.normals)), met.height)
        aside = np.sqrt((dot(offsets, offsets) - height**2).clip(0))
        # Points lie some way apart along a surface, which is no gap.
        spacing = 1.5 * np.sqrt(len(cloud.surface.points) / len(cloud.detail))
        aside = np.where(real >= 0, aside - spacing, met.aside - 1).clip(0)
        gaps = np.where(met.near, np.hypot(height, aside), np.inf)
        return Reading(gaps, met.near & ~cloud.surface.rim[met.partners])


def _real_points(view: View, count: int) -> np.ndarray:
    """One a cell, since voxel means lie off a curved surface."""
    cells = view.surface.points[scattered(len(view.surface.points), count)]
    real = nearest(view.cloud.detail_grid, DETAIL_SCALE * cells, DETAIL_SCALE)
    return view.cloud.detail_grid.points[real[real >= 0]] / DETAIL_SCALE


class Arena:
    """The source is the smaller scan."""

    def __init__(self, source: View, target: View) -> None:
        ratio = min(len(target.surface.points) // len(source.surface.points), 4)
        self._forth = _Side(_real_points(source, _SAMPLE), target)
        self._back = _Side(_real_points(target, max(ratio, 1) * _SAMPLE), source)
        self._is_sparse = source.surface.is_sparse

    def read(self, pose: np.ndarray) -> Reading:
        forth = self._forth.read(pose)
        if self._is_sparse:
            return forth
        return Reading(*map(np.concatenate, zip(forth, self._back.read(invert(pose)), strict=True)))


def _noise(reading: Reading) -> float:
    gaps = reading.gaps[reading.covered & (reading.gaps < 1)]
    return float(np.median(gaps)) if len(gaps) else 1.0


def places(first: Reading, second: Reading) -> tuple[float, float]:
    """For each pose: the points that it fits and the other contradicts, softly counted."""
    tolerance = max(_DEVIATIONS * min(_noise(first), _noise(second)), _LEAST_TOLERANCE)
    won = []
    for own, other in ((first, second), (second, first)):
        contested = (own.gaps < tolerance) & other.covered
        won.append(float(np.sum((other.gaps[contested] / tolerance - 1.5).clip(0, 1))))
    return won[0], won[1]


def refutes(first: Reading, second: Reading) -> bool:
    won, lost = places(first, second)
    return won > _RATIO * lost + _LEAD
