"""The small motion that closes measured gaps, and how well they determine it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import dot, plane_jacobians
from regpipe.geometry.gaps import Gaps
from regpipe.geometry.transforms import principal_axes

_OUTLIER = 4.0  # standard deviations at which a gap weighs a quarter
_CORE = 0.35  # the share of the gaps whose size sets the scale: the rest may have moved
_CORE_DEVIATIONS = 0.454  # within which that share of a normal distribution lies
_DAMPING = 1e-6  # holds still what nothing constrains
_FLOOR = 1e-5  # voxels: an exact copy is not infinitely certain
MEDIAN_DEVIATIONS = 0.674  # within which half of a normal distribution lies
_FAR_BETTER = 0.5  # of their size: the distortion of a sensor does not give a half so much
_PATCH_PLACES = 8
_STAYED = 1.8  # standard deviations within which a patch's gaps lie, as an RMS
_BLOCKS = 40  # patches whose errors count as independent


class Adjustment(NamedTuple):
    motion: np.ndarray  # (6,): a turn about the moving frame's origin, and a shift; then any growth
    covariance: np.ndarray  # (6, 6) of that
    changed: float  # the share of the places whose gaps stay open
    correlation: float  # how many times the variance is that of independent gaps


def _excess(gaps: np.ndarray, variances: np.ndarray) -> float:
    """The variance that the gaps have beyond their own, as from a sensor's distortion."""
    gaps, variances = gaps[:: len(gaps) // 500 + 1], variances[:: len(gaps) // 500 + 1]
    needed = (gaps / _CORE_DEVIATIONS) ** 2 - variances
    return max(float(np.partition(needed, rank := int(_CORE * len(needed)))[rank]), _FLOOR**2)


def _patches(points: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    return np.argmin(dot(seeds, seeds) - 2 * points @ seeds.T, axis=1)


def _patch_sums(points: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(B, L, R): each patch's sum of the products of (N, L) and (N, R) rows."""
    seeds = points[:: len(points) // _BLOCKS + 1]
    patches = _patches(points, seeds)
    order = np.argsort(patches.astype(np.uint8), kind="stable")
    ends = np.cumsum(np.bincount(patches)).tolist()
    left, right = left[order].T, right[order]
    return np.array([left[:, a:b] @ right[a:b] for a, b in pairwise([0, *ends])])


def _jacobians(measured: Gaps, free: np.ndarray) -> np.ndarray:
    """(N, 6), or (N, 7) with a growth about the origin. Columns that are not `free` are zero."""
    rows = plane_jacobians(measured.points, measured.normals)
    return (rows if len(free) == 6 else np.c_[rows, dot(measured.points, measured.normals)]) * free


def _damping(measured: Gaps, count: int) -> np.ndarray:
    lever = np.mean(measured.points**2) + 1
    return _DAMPING * np.diag([lever, lever, lever, 1, 1, 1, lever][:count])


def adjust(measured: Gaps, slack: float, steps: int, free: np.ndarray) -> Adjustment:
    """Robust least squares. The tolerance halves from `slack` voxels to the gaps' own scale, so
    that a few places can still pull the pose before the many that fit make outliers of them."""
    rows, motion = _jacobians(measured, free), np.zeros(len(free))
    damping, is_known = _damping(measured, len(free)), np.diag(~free / _FLOOR**2)
    for step in range(steps + 1):
        gaps = measured.gaps - rows @ motion
        variances = measured.variances + max(_excess(gaps, measured.variances), slack**2)
        kept = 1 / (1 + gaps**2 / (_OUTLIER**2 * variances)) ** 2
        weighted = rows * (kept / variances)[:, None]
        system = weighted.T @ rows
        damped = system + np.sum(kept / variances) * damping + is_known
        inverse = np.linalg.inv(damped)
        if step < steps:
            motion, slack = motion + inverse @ (gaps @ weighted), slack / 2
    # Neighbouring gaps err together, which the scatter of whole patches shows.
    sums = _patch_sums(measured.points, weighted, np.c_[rows, gaps])
    pulls = sums[..., -1] @ inverse
    correlation = float(np.einsum("bi,ij,bj->", pulls, system, pulls) / free.sum())
    # A patch that holds the pose almost alone leaves no gap, so each is left out in turn.
    jumps = np.linalg.solve(damped - sums[..., :-1], sums[..., -1:])[..., 0]
    return Adjustment(motion, jumps.T @ jumps + inverse, float(np.mean(kept < 0.25)), correlation)


class Stable(NamedTuple):
    motion: np.ndarray
    seeds: np.ndarray  # (K, 3): of small patches
    stayed: np.ndarray  # (K,) bool

    def of(self, measured: Gaps) -> Gaps:
        kept = self.stayed[_patches(measured.points, self.seeds)]
        return Gaps._make(column[kept] for column in measured)


def stable_part(measured: Gaps, free: np.ndarray) -> Stable | None:
    """The motion that closes most gaps, where a robust fit only splits the difference.

    When part of a scene has moved a little, a tilt of the whole hides it. So each half is fitted
    alone, and one that suits the majority far better than the whole does is kept.
    """
    rows = _jacobians(measured, free)
    centre, axes = principal_axes(measured.points)
    _, u, v = ((measured.points - centre) @ axes.T).T
    ways = np.array([u, v, u + v, u - v, np.abs(u), np.abs(v), u * u + v * v])
    halves = ways < np.median(ways, axis=1, keepdims=True)
    halves = np.concatenate([halves, ~halves]).astype(float)
    systems = (halves[:, None] * rows.T) @ rows
    systems += len(rows) * _damping(measured, len(free))
    pulls = (halves * measured.gaps) @ rows
    motions = np.linalg.solve(systems, pulls[..., None])[..., 0]
    left = measured.gaps - np.r_[np.zeros((1, len(free))), motions] @ rows.T
    sizes = (np.median(np.abs(left), axis=1) / MEDIAN_DEVIATIONS) ** 2
    whole, *parts = (sizes - (noise := np.median(measured.variances))).clip(0)
    if whole < noise or min(parts) >= _FAR_BETTER**2 * whole:
        return None
    best, seeds = sizes[1:].argmin(), measured.points[::_PATCH_PLACES]
    patches, squares = _patches(measured.points, seeds), left[1 + best] ** 2
    means = np.bincount(patches, squares, len(seeds)) / np.bincount(patches, None, len(seeds)).clip(
        1
    )
    return Stable(motions[best], seeds, means < _STAYED**2 * sizes[1 + best])
