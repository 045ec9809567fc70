"""How well the final pose fits, in the scans' own units."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.grid import nearest
from regpipe.geometry.surface import Surface
from regpipe.geometry.transforms import transform_points
from regpipe.pipeline.evidence import plane_jacobians

_LEAST_NOISE = 0.01  # voxels: an exact copy is not infinitely certain


class Residuals(NamedTuple):
    overlap: float
    rmse: float
    information: np.ndarray


NO_CONTACT = Residuals(0.0, 0.0, np.zeros((6, 6)))


def measure(
    source: Surface, target: Surface, pose: np.ndarray, voxel: float, target_middle: np.ndarray
) -> Residuals:
    moved = transform_points(pose, source.points)
    partners = nearest(target.grid, moved, 1.0)
    close = partners >= 0
    if not close.any():
        return NO_CONTACT
    points = target.points[partners[close]].astype(np.float64)
    normals = target.normals[partners[close]].astype(np.float64)
    rmse = float(np.sqrt(np.mean(np.sum((moved[close] - points) * normals, axis=1) ** 2)))
    rows = plane_jacobians(points * voxel + target_middle, normals)
    information = np.einsum("ni,nj->ij", rows, rows) / (max(rmse, _LEAST_NOISE) * voxel) ** 2
    return Residuals(float(close.mean()), rmse * voxel, information)
