"""Two poses compared place by place, on real points.

The odds of a pose average over all its surface, in which a boss or a mast is lost. A duel counts
only the places that one pose fits and the other contradicts. Surface that a pose merely moves out
of the other scan's sight counts for nothing, so a larger overlap alone never wins.
"""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import Contact, contact, dot
from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.transforms import transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE, Downsampled
from regpipe.pipeline.view import View

# Lengths are in voxels.
_SAMPLE = 5000  # cells of each scan
_REACH = 4.0  # further from a surface, a point may be on something that its scan never saw
_MARGIN = 1.0  # by which a point must be nearer to a surface than to that surface's rim
_BESIDE = 3.0  # times a point's height above a surface
_NO_PLANE = 0.14  # roughness at which a rim cannot be told, as on both faces of a thin wall
_SCENE = 1.5  # the ratio of areas from which a scan shows more than the thing that a model is of
_BEHIND = 0.5  # a seen surface, from where on a model's far side is hidden
_CAP = 2.0  # of a gap in the misfit, so that strays do not set it
_WORSE, _EXACT = 1.3, 0.003  # the ratio of misfits, and the step besides, that twins never reach
_DEVIATIONS = 4.0  # median gaps within which a point fits: about three standard deviations
_LEAST_TOLERANCE = 0.06  # sharp edges and coarse points leave about this
_FAR, _FAR_WEIGHT = 0.5, 2.0  # a gap that sampling never leaves, and how much more it counts
_RATIO = 2.0  # by which the winner's places outnumber the loser's, which noise gives to both
_LEAD, _STRAYS = 3.0, 0.002  # places besides, and the share of all that sampling alone leaves off
_UNLIKE = 0.025  # the share of the fitted places that each of two twins may win


class Reading(NamedTuple):
    """How each sampled point lies to the other scan under one pose."""

    gaps: np.ndarray  # infinite where the other scan is out of reach
    proven: np.ndarray  # the part of that which contradicts the other scan; NaN where it cannot
    misfit: float = np.nan  # the RMS gap of a scan that must lie wholly on a mesh


def _cloud_gaps(
    cloud: Downsampled, points: np.ndarray, met: Contact
) -> tuple[np.ndarray, np.ndarray]:
    """The gaps, and what is left of them if a corner between the points explains all it can."""
    real = nearest(cloud.detail_grid, DETAIL_SCALE * points, DETAIL_SCALE)
    offsets = points - cloud.detail_grid.points[real] / DETAIL_SCALE
    height = np.where(real >= 0, np.abs(dot(offsets, met.normals)), met.height)
    aside = np.where(real >= 0, np.sqrt((dot(offsets, offsets) - height**2).clip(0)), met.aside)
    # Points lie some way apart along a surface, which is no gap.
    beyond = (aside - 1.5 * np.sqrt(len(cloud.surface.points) / len(cloud.detail))).clip(0)
    gaps = np.where(met.near, np.hypot(height, beyond), np.inf)
    return gaps, np.where(met.near, np.maximum(height - aside, beyond - 0.5), np.inf)


class _Side:
    """Some real points of one scan, to be laid on the other."""

    def __init__(self, own: View, other: View) -> None:
        ratio = len(own.surface.points) / len(other.surface.points)
        cells = own.surface.points
        cells = cells[scattered(len(cells), int(_SAMPLE * np.clip(ratio, 1, 4)))]
        real = nearest(own.cloud.detail_grid, DETAIL_SCALE * cells, DETAIL_SCALE)
        # Voxel means lie off a curved surface.
        self._points = own.cloud.detail_grid.points[real[real >= 0]] / DETAIL_SCALE
        may_end = other.surface.rim | (other.surface.roughness > _NO_PLANE)
        self._other, self._rim = other, build_grid(other.surface.points[may_end])[0]
        self._must_lie_on_it = other.is_solid and ratio < _SCENE
        self._has_far_side = own.is_whole

    def _is_covered(self, points: np.ndarray, gaps: np.ndarray, met: Contact) -> np.ndarray:
        """Whether the other scan would have seen a surface there."""
        # A surface that a point lies beside, and not above, ends there: as at a LiDAR's last ring.
        is_beside = (met.aside > _MARGIN + _BESIDE * met.height) & (not self._other.is_whole)
        covered = met.near & ~is_beside
        if len(self._rim.points):  # What is about as near to a rim may go on from there.
            rims = nearest(self._rim, points[met.near], _REACH + _MARGIN)
            to_rim = np.linalg.norm(points[met.near] - self._rim.points[rims], axis=1)
            covered[met.near] &= (rims < 0) | (to_rim > 1.15 * gaps[met.near] + _MARGIN)
        if self._has_far_side:
            there = self._other.surface.points[met.partners]
            front = np.sign(dot(self._other.depths.viewpoint - there, met.normals))
            covered &= front * dot(points - there, met.normals) > -_BEHIND
        return covered

    def read(self, pose: np.ndarray) -> Reading:
        points, other = transform_points(pose, self._points), self._other
        met = contact(other.surface.grid, other.surface.normals, points, _REACH)
        if other.is_mesh:
            gaps = proven = np.linalg.norm(other.to_mesh(points)[0], axis=1)
        else:
            gaps, proven = _cloud_gaps(other.cloud, points, met)
        if not self._must_lie_on_it:
            return Reading(gaps, np.where(self._is_covered(points, gaps, met), proven, np.nan))
        return Reading(gaps, proven, float(np.sqrt(np.mean(np.minimum(gaps, _CAP) ** 2))))


class Arena:
    def __init__(self, source: View, target: View) -> None:
        self._forth = _Side(source, target)
        self._back = None if source.surface.is_sparse else _Side(target, source)

    def read(self, pose: np.ndarray) -> Reading:
        forth = self._forth.read(pose)
        if self._back is None:
            return forth
        back = self._back.read(np.linalg.inv(pose))
        gaps, proven = np.r_[forth.gaps, back.gaps], np.r_[forth.proven, back.proven]
        return Reading(gaps, proven, float(np.fmin(forth.misfit, back.misfit)))


def _tolerance(*readings: Reading) -> float:
    """The looser pose's, since two scans' points may happen to coincide under the other."""
    lying = [each.gaps[~np.isnan(each.proven) & (each.gaps < 1)] for each in readings]
    noises = [float(np.median(gaps)) if len(gaps) else 1.0 for gaps in lying]
    return max(_DEVIATIONS * min(max(noises), 2 * min(noises)), _LEAST_TOLERANCE)


def places(first: Reading, second: Reading) -> tuple[float, float]:
    """For each pose: the points that it fits and the other contradicts, softly counted."""
    tolerance = _tolerance(first, second)
    won = []
    for own, other in ((first, second), (second, first)):
        off = other.proven[own.gaps < tolerance]
        is_far = off > _FAR + 2 * tolerance
        won.append(float(np.nansum((off / tolerance - 1.5).clip(0, 1) + _FAR_WEIGHT * is_far)))
    return won[0], won[1]


def _fitted(first: Reading, second: Reading) -> int:
    return int(np.sum(first.gaps < _tolerance(first, second)))


def refutes(first: Reading, second: Reading) -> bool:
    if second.misfit > _WORSE * first.misfit + _EXACT:
        return True
    won, lost = places(first, second)
    return won > _RATIO * lost + _LEAD + _STRAYS * _fitted(first, second)


def are_twins(first: Reading, second: Reading, strictly: bool) -> bool:
    """Whether the poses fit the same places, and not each its own, as two guesses would."""
    won, fitted = places(first, second), _fitted(first, second)
    return (
        max(won) < _STRAYS / 2 * fitted + _LEAD if strictly else min(won) < _UNLIKE * fitted + _LEAD
    )
