"""How well a pose fits at the voxel size."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, plane_jacobians
from regpipe.geometry.surface import Surface
from regpipe.geometry.transforms import transform_points

_LEAST_NOISE = 0.01  # voxels: an exact copy is not infinitely certain


class Residuals(NamedTuple):
    overlap: float
    rmse: float
    information: np.ndarray


def measure(source: Surface, target: Surface, pose: np.ndarray) -> Residuals:
    """In the target's working frame."""
    if len(source.points) and len(target.points):
        met = contact(target.grid, target.normals, transform_points(pose, source.points), 1.0)
        if met.near.any():
            rmse = float(np.sqrt(np.mean(met.height[met.near] ** 2)))
            rows = plane_jacobians(target.points[met.partners[met.near]], met.normals[met.near])
            information = np.einsum("ni,nj->ij", rows, rows) / max(rmse, _LEAST_NOISE) ** 2
            return Residuals(float(met.near.mean()), rmse, information)
    return Residuals(0.0, 0.0, np.zeros((6, 6)))
