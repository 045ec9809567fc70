"""Stage: ICP. Each candidate gets a quick pass, and the winner a precise one on the detail."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.grid import nearest
from regpipe.geometry.icp import Icp
from regpipe.geometry.transforms import invert, rigid, rms_distance, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE
from regpipe.pipeline.view import View

_QUICK_SAMPLE = 600
_PRECISE_SAMPLE = 2000
_TOLERANCES = np.array([0.3, 0.12, 0.05, 0.02])  # voxels
_DETAIL_REACH = 0.7 * DETAIL_SCALE


@dataclass(frozen=True)
class RefineConfig:
    method: str = "icp"


def _on_surface(source: View, target: View, chosen: np.ndarray) -> Icp:
    moving, fixed = source.surface, target.surface
    return Icp(moving.points[chosen], moving.normals[chosen], fixed.grid, fixed.normals)


def _on_detail(source: View, target: View, chosen: np.ndarray) -> Icp:
    """Real points take the place of voxel means, which lie off a curved surface."""
    detail = source.cloud.detail_grid
    real = nearest(detail, DETAIL_SCALE * source.surface.points[chosen], DETAIL_SCALE)
    normals = source.surface.normals[chosen[real >= 0]]
    return Icp(detail.points[real[real >= 0]], normals, target.cloud.detail_grid)


def _scaled(pose: np.ndarray, factor: float) -> np.ndarray:
    return rigid(pose[:3, :3], factor * pose[:3, 3])


def _shared(source: View, target: View, pose: np.ndarray) -> np.ndarray:
    """A sample of the source's points that are near the target, and seen from the same side."""
    points, normals = source.surface.points, source.surface.normals
    near = np.flatnonzero(nearest(target.surface.grid, transform_points(pose, points), 2.0) >= 0)
    near = near[scattered(len(near), _PRECISE_SAMPLE)]
    eyes = source.depths.viewpoint, transform_points(invert(pose), target.depths.viewpoint)
    own, other = (np.sum((eye - points[near]) * normals[near], axis=1) for eye in eyes)
    # ICP would pull the two faces of a board together. A few stay, in case a viewpoint is wrong.
    opposed = own * other < 0
    if opposed.sum() > 0.35 * len(near):
        return near
    return near[~opposed | (np.arange(len(near)) % 16 == 0)]


def _precise(source: View, target: View, pose: np.ndarray) -> np.ndarray:
    chosen = _shared(source, target, pose)
    pose = _on_surface(source, target, chosen).run(pose, 1.5, 0.6, 8)
    solver = _on_detail(source, target, chosen)
    pose, fit = _scaled(pose, DETAIL_SCALE), 0.0
    for tolerance in _TOLERANCES * DETAIL_SCALE:
        tighter = solver.fit(pose, _DETAIL_REACH, tolerance)
        if tighter < 0.7 * fit:  # It is now as tight as the scans' noise.
            break
        pose, fit = solver.run(pose, _DETAIL_REACH, tolerance, 8), tighter
    return _scaled(pose, 1 / DETAIL_SCALE)


def icp(
    source: View, target: View, poses: list[np.ndarray], final: bool, config: RefineConfig
) -> list[np.ndarray]:
    if final:
        return [_precise(source, target, pose) for pose in poses]
    solver = _on_surface(source, target, scattered(len(source.surface.points), _QUICK_SAMPLE))
    return [solver.run(solver.run(pose, 2.5, 1.5, 4), 1.5, 0.6, 4) for pose in poses]


def none(
    source: View, target: View, poses: list[np.ndarray], final: bool, config: RefineConfig
) -> list[np.ndarray]:
    return poses


def approach(source: View, target: View, rough: np.ndarray) -> list[np.ndarray]:
    """A user's rough pose may be many voxels off: itself, and where two wider ICPs take it."""
    solver = _on_surface(source, target, scattered(len(source.surface.points), _QUICK_SAMPLE))
    poses = [rough]
    for widest in (6.0, 16.0):
        pose = rough
        for reach in np.geomspace(widest, 3, 3):
            pose = solver.run(pose, reach, reach / 2, 10)
        poses.append(pose)
    return poses


def improves(source: View, target: View, pose: np.ndarray, given: np.ndarray) -> bool:
    """Whether `pose` is more than a fit to the noise around `given`."""
    if rms_distance(pose, given, source.surface.points[::16]) > 0.5:
        return True
    solver = _on_detail(source, target, _shared(source, target, pose))
    for tolerance in (0.3, 0.03):  # voxels: for noisy scans, and for clean ones
        after, before = (
            solver.fit(_scaled(each, DETAIL_SCALE), _DETAIL_REACH, tolerance * DETAIL_SCALE)
            for each in (pose, given)
        )
        if after > before + 1.5 * np.sqrt(before):
            return True
    return False


METHODS = {"icp": icp, "none": none}
