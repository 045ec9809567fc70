"""Stage: ICP. Each candidate gets a quick pass, and the winner the fine one of `fine.py`."""

from dataclasses import dataclass

import numpy as np

from regpipe.config import require_positive
from regpipe.geometry.icp import Icp
from regpipe.geometry.motions import small_motion
from regpipe.geometry.transforms import invert, rms_distance
from regpipe.geometry.voxels import scattered
from regpipe.pipeline import fine
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.stage import StageConfig
from regpipe.pipeline.view import View

_WIDER_GAIN = 1.1  # by which a wider pass must fit better, since it may reach a wrong pose
_SAME_PLACE = 0.5  # voxels: a pose further from the prior than this is surely another


@dataclass(frozen=True)
class RefineConfig(StageConfig):
    method: str = "icp"
    quick_sample: int = 600  # points, for each candidate
    wide: tuple[float, float] = (2.5, 1.5)  # voxels: a pass's reach, and its tolerance
    narrow: tuple[float, float] = (1.5, 0.6)  # likewise, once the pose is within a voxel
    significance: float = (
        16.8  # chi-squared that moves a scan: noise alone reaches it 1 time in 100
    )

    def __post_init__(self) -> None:
        require_positive(self, "quick_sample")
        if not all(len(pair) == 2 and min(pair) > 0 for pair in (self.wide, self.narrow)):
            raise ValueError("wide and narrow must each be a reach and a tolerance, above 0")


def _on_surface(source: View, target: View, chosen: np.ndarray) -> Icp:
    moving, fixed = source.surface, target.surface
    return Icp(
        moving.points[chosen], moving.normals[chosen], fixed.grid, fixed.normals, source.free
    )


def _precise(source: View, target: View, pose: np.ndarray, config: RefineConfig) -> np.ndarray:
    """It returns the prior itself where that is as good, for all that the scans' noise can show."""
    if not (found := fine.fit(source, target, pose)):
        return pose
    if source.prior is not None:
        given = source.prior.matrix
        if rms_distance(found.pose, given, source.surface.points[::16]) < _SAME_PLACE:
            motion = small_motion(invert(found.pose) @ given)
            if motion @ np.linalg.solve(found.covariance, motion) < config.significance:
                source.fits.append((given, found))
                return given
    return found.pose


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
