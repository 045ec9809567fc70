"""Where points lie relative to a surface."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.grid import Grid, nearest


class Contact(NamedTuple):
    """A value a point. Where a point is not `near`, the rest means nothing."""

    near: np.ndarray  # whether the surface is within reach
    partners: np.ndarray  # the index of its nearest point
    normals: np.ndarray  # (..., 3), there
    height: np.ndarray  # the residual: the distance along that normal
    aside: np.ndarray  # the distance across it, which is large only beyond the surface's edge


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def contact(grid: Grid, normals: np.ndarray, points: np.ndarray, reach: float) -> Contact:
    """Of (..., 3) points with the surface through a grid's points."""
    partners = nearest(grid, points.reshape(-1, 3), reach).reshape(points.shape[:-1])
    offsets = points - grid.points.take(partners, axis=0)
    normals = normals.take(partners, axis=0).astype(np.float64)
    height = np.abs(dot(offsets, normals))
    aside = np.sqrt((dot(offsets, offsets) - height**2).clip(0))
    return Contact(partners >= 0, partners, normals, height, aside)


def plane_jacobians(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """How each point's distance to its plane changes with a small turn and shift: (..., 6)."""
    return np.concatenate([np.cross(points, normals), normals], axis=-1)
