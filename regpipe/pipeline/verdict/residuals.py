"""How well a pose fits."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, plane_jacobians
from regpipe.geometry.surface import Surface
from regpipe.geometry.transforms import transform_points
from regpipe.pipeline.frame import Frame

_LEAST_NOISE = 0.01  # voxels: an exact copy is not infinitely certain
_WORKING = Frame(np.zeros(3), 1.0)


class Residuals(NamedTuple):
    overlap: float
    rmse: float
    information: np.ndarray


def measure(
    source: Surface, target: Surface, pose: np.ndarray, frame: Frame = _WORKING
) -> Residuals:
    """In the target scan's own frame and units if its `frame` is given, and else in voxels."""
    if len(source.points) and len(target.points):
        met = contact(target.grid, target.normals, transform_points(pose, source.points), 1.0)
        if met.near.any():
            rmse = float(np.sqrt(np.mean(met.height[met.near] ** 2)))
            points = frame.to_scan(target.points[met.partners[met.near]])
            rows = plane_jacobians(points, met.normals[met.near])
            noise = max(rmse, _LEAST_NOISE) * frame.voxel
            information = np.einsum("ni,nj->ij", rows, rows) / noise**2
            return Residuals(float(met.near.mean()), rmse * frame.voxel, information)
    return Residuals(0.0, 0.0, np.zeros((6, 6)))
