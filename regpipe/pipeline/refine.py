"""Stage: ICP. Each candidate gets a quick pass, and the winner a precise one on the detail."""

from dataclasses import dataclass

import numpy as np

from regpipe.config import require_positive
from regpipe.geometry.grid import nearest
from regpipe.geometry.icp import Icp
from regpipe.geometry.transforms import invert, rigid, rms_distance, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE
from regpipe.pipeline.frame import Prior
from regpipe.pipeline.stage import StageConfig
from regpipe.pipeline.view import View

_TOLERANCES = np.array([0.3, 0.12, 0.05, 0.02])  # voxels, of the passes on the detail
_DETAIL_REACH = 0.7 * DETAIL_SCALE
_AT_THE_NOISE = 0.7  # the share of the fit that a tighter tolerance must keep
_OPPOSED = 0.35  # the share of the overlap seen from opposite sides that means a wrong viewpoint
_WIDER_GAIN = 1.1  # by which a wider pass must fit better, since it may reach a wrong pose
_SAME_PLACE = 0.5  # voxels: a pose further from the prior than this is surely another


@dataclass(frozen=True)
class RefineConfig(StageConfig):
    method: str = "icp"
    quick_sample: int = 600  # points, for each candidate
    precise_sample: int = 2000  # points, for the winner
    wide: tuple[float, float] = (2.5, 1.5)  # voxels: a pass's reach, and its tolerance
    narrow: tuple[float, float] = (1.5, 0.6)  # likewise, once the pose is within a voxel

    def __post_init__(self) -> None:
        require_positive(self, "quick_sample", "precise_sample")
        if not all(len(pair) == 2 and min(pair) > 0 for pair in (self.wide, self.narrow)):
            raise ValueError("wide and narrow must each be a reach and a tolerance, above 0")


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


def _shared(source: View, target: View, pose: np.ndarray, count: int) -> np.ndarray:
    """A sample of the source's points that are near the target, and seen from the same side."""
    points, normals = source.surface.points, source.surface.normals
    near = np.flatnonzero(nearest(target.surface.grid, transform_points(pose, points), 2.0) >= 0)
    near = near[scattered(len(near), count)]
    eyes = source.depths.viewpoint, transform_points(invert(pose), target.depths.viewpoint)
    own, other = (np.sum((eye - points[near]) * normals[near], axis=1) for eye in eyes)
    # ICP would pull the two faces of a board together. A few stay, in case a viewpoint is wrong.
    opposed = own * other < 0
    if opposed.sum() > _OPPOSED * len(near):
        return near
    return near[~opposed | (np.arange(len(near)) % 16 == 0)]


def _improves(solver: Icp, pose: np.ndarray, given: np.ndarray) -> bool:
    """Whether `pose` is more than a fit to the noise around `given`."""
    for tolerance in (0.3, 0.03):  # voxels: for noisy scans, and for clean ones
        after, before = (
            solver.fit(_scaled(each, DETAIL_SCALE), _DETAIL_REACH, tolerance * DETAIL_SCALE)
            for each in (pose, given)
        )
        if after > before + 1.5 * np.sqrt(before):
            return True
    return False


def _precise(source: View, target: View, pose: np.ndarray, config: RefineConfig) -> np.ndarray:
    chosen = _shared(source, target, pose, config.precise_sample)
    pose = _on_surface(source, target, chosen).run(pose, *config.narrow, steps=8)
    solver = _on_detail(source, target, chosen)
    pose, fit = _scaled(pose, DETAIL_SCALE), 0.0
    for tolerance in _TOLERANCES * DETAIL_SCALE:
        tighter = solver.fit(pose, _DETAIL_REACH, tolerance)
        if tighter < _AT_THE_NOISE * fit:
            break
        pose, fit = solver.run(pose, _DETAIL_REACH, tolerance, 8), tighter
    pose = _scaled(pose, 1 / DETAIL_SCALE)
    if source.prior is None:
        return pose
    given = source.prior.matrix
    is_near = rms_distance(pose, given, source.surface.points[::16]) <= _SAME_PLACE
    return given if is_near and not _improves(solver, pose, given) else pose


def _quick(solver: Icp, pose: np.ndarray, config: RefineConfig) -> np.ndarray:
    return solver.run(solver.run(pose, *config.wide, steps=4), *config.narrow, steps=4)


def _approach(solver: Icp, prior: Prior, config: RefineConfig) -> np.ndarray:
    """A rough pose may be many voxels off, so wider passes start from it too."""
    poses = [_quick(solver, prior.matrix, config)]
    for widest in sorted({min(6.0, prior.reach), prior.reach}):
        pose = prior.matrix
        for reach in np.geomspace(widest, 3, 3):
            pose = solver.run(pose, reach, reach / 2, 10)
        poses.append(_quick(solver, pose, config))
    fits = [solver.fit(pose, *config.narrow) / _WIDER_GAIN**i for i, pose in enumerate(poses)]
    return poses[int(np.argmax(fits))]


def icp(
    source: View, target: View, poses: list[np.ndarray], final: bool, config: RefineConfig
) -> list[np.ndarray]:
    if final:
        return [_precise(source, target, pose, config) for pose in poses]
    solver = _on_surface(source, target, scattered(len(source.surface.points), config.quick_sample))
    prior = source.prior
    return [
        _approach(solver, prior, config)
        if prior and prior.is_rough and np.array_equal(pose, prior.matrix)
        else _quick(solver, pose, config)
        for pose in poses
    ]


def none(
    source: View, target: View, poses: list[np.ndarray], final: bool, config: RefineConfig
) -> list[np.ndarray]:
    return poses


METHODS = {"icp": icp, "none": none}
