"""What is known of a pose beforehand. The search, the refinement and the verdict all take it."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.motion_model import Motion, alikeness, constrained, freedom, is_upright
from regpipe.geometry.transforms import invert, transform_points
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.match import Matches

_ASKEW = np.cos(np.radians(30))  # a match or a proposal further from an upright motion is wrong
_SLACK = 3.0  # voxels that a match or a proposal may be off


class Within(NamedTuple):
    """A point of the source must land within a distance of a point of the target."""

    own: np.ndarray
    other: np.ndarray
    distance: float


class Prior(NamedTuple):
    """The source stays at `matrix` unless a pose fits better."""

    matrix: np.ndarray
    reach: float = 0.0  # voxels that a rough pose may be off; 0 if it tells nothing of the answer
    motion: Motion = "rigid"
    within: Within | None = None

    @property
    def is_rough(self) -> bool:
        """Whether it is to be refined, in place of a search."""
        return self.reach > 0

    @property
    def free(self) -> np.ndarray:
        return freedom(self.motion)

    def inverted(self) -> Prior:
        within = self.within and Within(self.within.other, self.within.own, self.within.distance)
        return self._replace(matrix=invert(self.matrix), within=within)

    def between(self, source: Frame, target: Frame) -> Prior:
        """From the scans' own frames into these. The methods below take a prior that is in them."""
        within = self.within and Within(
            source.to_working(self.within.own),
            target.to_working(self.within.other),
            self.within.distance / source.voxel,
        )
        return self._replace(matrix=source.pose(self.matrix, target), within=within)

    def is_near(self, pose: np.ndarray, slack: float = 0.0) -> bool:
        if self.within is None:
            return True
        own, other, distance = self.within
        return bool(np.linalg.norm(transform_points(pose, own) - other) <= distance + slack)

    def held(self, pose: np.ndarray) -> np.ndarray:
        """The nearest pose that the motion allows."""
        if not is_upright(self.motion) or np.array_equal(pose, self.matrix):
            return pose
        return constrained(self.motion, pose, np.zeros(3), self.matrix[2, 3])

    def admit(self, poses: list[np.ndarray]) -> list[np.ndarray]:
        """Those proposals that are about allowed, made to obey the motion."""
        if is_upright(self.motion):
            poses = [self.held(p) for p in poses if alikeness(self.motion, p[:3, :3]) > _ASKEW]
        return [pose for pose in poses if self.is_near(pose, _SLACK)]

    def possible(self, matches: Matches) -> Matches:
        """The matches that an allowed pose could explain; all of them, if that is none."""
        kept = np.ones(len(matches.sources), bool)
        if is_upright(self.motion) and matches.rotations is not None:
            kept &= alikeness(self.motion, matches.rotations) > _ASKEW
        if not self.free[5]:
            rises = matches.targets[:, 2] - matches.sources[:, 2]
            kept &= np.abs(rises - self.matrix[2, 3]) < _SLACK
        if self.within is not None:
            own, other, distance = self.within
            before = np.linalg.norm(matches.sources - own, axis=1)
            kept &= (
                np.abs(np.linalg.norm(matches.targets - other, axis=1) - before) < distance + _SLACK
            )
        if kept.all() or not kept.any():
            return matches
        return Matches._make(None if column is None else column[kept] for column in matches)
