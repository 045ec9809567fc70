"""A light copy of each scan, and what posed sketches say about each other."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.viewpoints import DepthMap, clearances
from regpipe.geometry.voxels import scattered, voxel_means
from regpipe.pipeline.view import View

_THINNING = 4  # cells of the surface to a point of the sketch
_CELL = 4.0  # voxels: scans in the same cells overlap
_CLEAR = 5.0  # voxels from a surface: more than noise and drift explain
_TRUSTED = (
    15.0  # voxels: a viewpoint is a guess, so space further from the surface may not be empty
)
_LONE_VIEW = 0.03  # the most intrusion that one scan can claim: a few are seen inside out

Poses = Mapping[int, np.ndarray]  # by scan, into one frame


class Sketch(NamedTuple):
    """Lengths are in voxels."""

    points: np.ndarray  # from the middle
    radius: float
    cells: int  # that the whole surface fills
    middle: np.ndarray  # from the origin of the scan's file
    depths: DepthMap

    @classmethod
    def of(cls, view: View, middle: np.ndarray) -> "Sketch":
        points = view.surface.points
        sample = points[scattered(len(points), len(points) // _THINNING)].astype(np.float64)
        radius = float(np.linalg.norm(sample, axis=1).max())
        return cls(sample, radius, len(points), middle, view.depths)


def _posed(sketches: Sequence[Sketch], poses: Poses) -> list[np.ndarray]:
    return [transform_points(pose, sketches[scan].points) for scan, pose in poses.items()]


def overlaps(sketches: Sequence[Sketch], poses: Poses) -> dict[tuple[int, int], float]:
    """For each two scans that meet: about what share of the smaller one the other covers."""
    clouds, scans = _posed(sketches, poses), list(poses)
    keys = np.floor(np.concatenate(clouds) / _CELL).astype(np.int64) @ [1, 1 << 21, 1 << 42]
    owners = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
    cells = np.unique(keys, return_inverse=True)[1]
    filled = sparse.csr_array((np.ones(len(cells)), (owners, cells))).sign()
    sizes, shared = filled.sum(axis=1), sparse.triu(filled @ filled.T, 1)
    shares = shared.data / np.minimum(sizes[shared.row], sizes[shared.col])
    return {(scans[i], scans[j]): s for i, j, s in zip(shared.row, shared.col, shares, strict=True)}


def _pooled(sketches: Sequence[Sketch], poses: Poses) -> np.ndarray:
    return _CELL * voxel_means(np.concatenate(_posed(sketches, poses)), np.zeros(3), _CELL)[0]


def within_reach(sketches: Sequence[Sketch], poses: Poses, others: Poses) -> Poses:
    """Those of `poses` whose scans are close enough to touch one of `others`."""
    centres = [np.array([pose[:3, 3] for pose in side.values()]) for side in (poses, others)]
    own, other = (np.array([sketches[scan].radius for scan in side]) for side in (poses, others))
    touches = np.linalg.norm(centres[0][:, None] - centres[1], axis=2) <= own[:, None] + other
    return {scan: poses[scan] for scan, row in zip(poses, touches, strict=True) if row.any()}


def _seen_empty(sketches: Sequence[Sketch], viewers: Poses, points: np.ndarray) -> np.ndarray:
    """A mask of the points that lie a little in front of what a viewer saw."""
    empty = np.zeros(len(points), bool)
    for scan, pose in viewers.items():
        ahead = clearances(sketches[scan].depths, transform_points(invert(pose), points))
        empty |= (ahead > _CLEAR) & (ahead < _TRUSTED)
    return empty


def intrusion(sketches: Sequence[Sketch], first: Poses, second: Poses) -> float:
    """The area that each side puts where the other saw empty space, over the area they share."""
    clouds = _pooled(sketches, first), _pooled(sketches, second)
    shared, areas = 10.0, []  # a few cells more, so that a mere touch divides by no zero
    for points, other, viewers in ((*clouds, second), (*clouds[::-1], first)):
        near = nearest(build_grid(other / _CLEAR)[0], points / _CLEAR, 1.0) >= 0
        shared += near.sum() / 2
        areas.append(_seen_empty(sketches, viewers, points[~near]).sum())
    limits = [_LONE_VIEW if len(viewers) == 1 else np.inf for viewers in (second, first)]
    return float(np.minimum(np.array(areas) / shared, limits).sum())
