"""The frame that the stages work in."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import rigid, transform_points


class Frame(NamedTuple):
    """Voxels from a point in the scan, so that units and map coordinates lose nothing.

    A `transform` maps one scan's own frame into another's, and a `pose` their working frames.
    """

    origin: np.ndarray  # in the scan's own frame
    voxel: float

    @property
    def matrix(self) -> np.ndarray:
        """(4, 4) into the scan's own frame."""
        return rigid(self.voxel * np.eye(3), self.origin)

    def to_working(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.voxel

    def to_scan(self, points: np.ndarray) -> np.ndarray:
        return points * np.float64(self.voxel) + self.origin

    def pose(self, transform: np.ndarray, target: Frame) -> np.ndarray:
        """The pose, from this frame into `target`, that a transform amounts to."""
        return rigid(transform[:3, :3], target.to_working(transform_points(transform, self.origin)))

    def transform(self, pose: np.ndarray, target: Frame) -> np.ndarray:
        """The transform that a pose from this frame into `target` amounts to."""
        return rigid(pose[:3, :3], target.to_scan(pose[:3, 3]) - pose[:3, :3] @ self.origin)
