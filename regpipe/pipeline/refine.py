"""Stage: ICP. Each candidate gets a quick pass, and the winner a precise one on the detail."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.grid import nearest
from regpipe.geometry.icp import Icp
from regpipe.geometry.transforms import rigid, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE, Downsampled

_QUICK_SAMPLE = 600
_PRECISE_SAMPLE = 2500


@dataclass(frozen=True)
class RefineConfig:
    method: str = "icp"


def _quick(source: Downsampled, target: Downsampled, poses: list[np.ndarray]) -> list[np.ndarray]:
    moving, fixed = source.surface, target.surface
    chosen = scattered(len(moving.points), _QUICK_SAMPLE)
    solver = Icp(moving.points[chosen], moving.normals[chosen], fixed.grid, fixed.normals)
    return [solver.run(solver.run(pose, 2.5, 1.5, 4), 1.5, 0.6, 4) for pose in poses]


def _scaled(pose: np.ndarray, factor: float) -> np.ndarray:
    return rigid(pose[:3, :3], factor * pose[:3, 3])


def _precise(source: Downsampled, target: Downsampled, start: np.ndarray) -> np.ndarray:
    moving, fixed = source.surface, target.surface
    shared = np.flatnonzero(nearest(fixed.grid, transform_points(start, moving.points), 2.5) >= 0)
    if len(shared) < 6:
        return start
    chosen = shared[scattered(len(shared), _PRECISE_SAMPLE)]
    points, normals = moving.points[chosen], moving.normals[chosen]
    pose = Icp(points, normals, fixed.grid, fixed.normals).run(start, 1.5, 0.6, 8)
    # Real points take the place of voxel means, which lie off a curved surface.
    real = nearest(source.detail_grid, DETAIL_SCALE * points, DETAIL_SCALE)
    solver = Icp(source.detail_grid.points[real[real >= 0]], normals[real >= 0], target.detail_grid)
    reach, tolerance = 0.7 * DETAIL_SCALE, 0.4 * DETAIL_SCALE
    pose = solver.run(_scaled(pose, DETAIL_SCALE), reach, tolerance, 8)
    return _scaled(pose, 1 / DETAIL_SCALE)


def icp(
    source: Downsampled,
    target: Downsampled,
    poses: list[np.ndarray],
    final: bool,
    config: RefineConfig,
) -> list[np.ndarray]:
    if final:
        return [_precise(source, target, pose) for pose in poses]
    return _quick(source, target, poses)


def none(
    source: Downsampled,
    target: Downsampled,
    poses: list[np.ndarray],
    final: bool,
    config: RefineConfig,
) -> list[np.ndarray]:
    return poses


METHODS = {"icp": icp, "none": none}
