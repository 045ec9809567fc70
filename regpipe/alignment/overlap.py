"""The overlap and the free-space violation of posed scans, from a coarse copy of each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.viewpoints import DepthMap, clearances
from regpipe.geometry.voxels import scattered, voxel_means
from regpipe.pipeline.view import View

_THINNING = 4  # cells of the surface to a point of the coarse scan
_CELL = 4.0  # voxels: scans in the same cells overlap
_CLEAR = 5.0  # voxels from a surface: more than noise and drift explain
_TRUSTED = 15.0  # voxels: a viewpoint is a guess, so space further out may not be empty
_LONE_VIEW = 0.03  # the most violation that one scan can claim: a few are seen inside out
_LEAST_SHARED = 10.0  # cells added to the shared area, so that a mere touch divides by no zero

LEAST_OVERLAP = 0.08  # at which a pair is worth checking

Poses = Mapping[int, np.ndarray]  # by scan, into one frame


class CoarseScan(NamedTuple):
    """Lengths are in voxels."""

    points: np.ndarray  # from the centre
    radius: float
    cells: int  # that the whole surface fills
    centre: np.ndarray  # from the origin of the scan's file
    depths: DepthMap

    @classmethod
    def of(cls, view: View, centre: np.ndarray) -> CoarseScan:
        points = view.surface.points
        sample = points[scattered(len(points), len(points) // _THINNING)].astype(np.float64)
        radius = float(np.linalg.norm(sample, axis=1).max())
        return cls(sample, radius, len(points), centre, view.depths)


class Violation(NamedTuple):
    """The area that each side puts where the other saw empty space, over the area they share."""

    total: float
    but_one: float  # without the scan that claims most, whose viewpoint may be guessed wrong


def _posed(coarse: Sequence[CoarseScan], poses: Poses) -> list[np.ndarray]:
    return [transform_points(pose, coarse[scan].points) for scan, pose in poses.items()]


def overlaps(coarse: Sequence[CoarseScan], poses: Poses) -> dict[tuple[int, int], float]:
    """For each two scans that meet: about what share of the smaller one the other covers."""
    clouds, scans = _posed(coarse, poses), list(poses)
    keys = np.floor(np.concatenate(clouds) / _CELL).astype(np.int64) @ [1, 1 << 21, 1 << 42]
    owners = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    cells = np.unique(keys, return_inverse=True)[1]
    filled = sparse.csr_array((np.ones(len(cells)), (owners, cells))).sign()
    sizes, shared = filled.sum(axis=1), sparse.triu(filled @ filled.T, 1)
    shares = shared.data / np.minimum(sizes[shared.row], sizes[shared.col])
    return {(scans[i], scans[j]): s for i, j, s in zip(shared.row, shared.col, shares, strict=True)}


def _pooled(coarse: Sequence[CoarseScan], poses: Poses) -> np.ndarray:
    return _CELL * voxel_means(np.concatenate(_posed(coarse, poses)), np.zeros(3), _CELL)[0]


def within_reach(coarse: Sequence[CoarseScan], poses: Poses, others: Poses) -> Poses:
    """Those of `poses` whose scans are close enough to touch one of `others`."""
    centres = [np.array([pose[:3, 3] for pose in side.values()]) for side in (poses, others)]
    own, other = (np.array([coarse[scan].radius for scan in side]) for side in (poses, others))
    touches = np.linalg.norm(centres[0][:, None] - centres[1], axis=2) <= own[:, None] + other
    return {scan: poses[scan] for scan, row in zip(poses, touches, strict=True) if row.any()}


def _seen_empty(coarse: Sequence[CoarseScan], viewers: Poses, points: np.ndarray) -> np.ndarray:
    """(V, N): whether each point lies a little in front of what each viewer saw."""
    ahead = np.array(
        [
            clearances(coarse[scan].depths, transform_points(invert(pose), points))
            for scan, pose in viewers.items()
        ]
    )
    return (ahead > _CLEAR) & (ahead < _TRUSTED)


def free_space_violation(coarse: Sequence[CoarseScan], first: Poses, second: Poses) -> Violation:
    clouds = _pooled(coarse, first), _pooled(coarse, second)
    shared, areas, lone_claims = _LEAST_SHARED, [], []
    for points, other, viewers in ((*clouds, second), (*clouds[::-1], first)):
        near = nearest(build_grid(other / _CLEAR)[0], points / _CLEAR, 1.0) >= 0
        shared += near.sum() / 2
        empty = _seen_empty(coarse, viewers, points[~near])
        areas.append(empty.any(axis=0).sum())
        lone_claims.append(empty[:, empty.sum(axis=0) == 1].sum(axis=1).max())
    limits = [_LONE_VIEW if len(viewers) == 1 else np.inf for viewers in (second, first)]
    # All viewers; then without the first side's chief accuser, and without the second's.
    cases = np.array(areas) - np.vstack([np.zeros(2), np.diag(lone_claims)])
    totals = np.minimum(cases / shared, limits).sum(axis=1)
    return Violation(float(totals[0]), float(totals.min()))
