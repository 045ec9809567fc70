"""PLY."""

import os
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from regpipe.io.atomic import atomic_path


def read_points(path: str | os.PathLike[str]) -> np.ndarray:
    """The finite points of a file, (N, 3) float64."""
    vertex = PlyData.read(Path(path))["vertex"]
    points = np.stack([vertex[axis] for axis in "xyz"], axis=1, dtype=np.float64)
    return np.ascontiguousarray(points[np.isfinite(points).all(axis=1)])


def write_points(path: str | os.PathLike[str], points: np.ndarray) -> None:
    """Write (N, 3) points as binary doubles."""
    rows = np.ascontiguousarray(points, "<f8").view([(axis, "<f8") for axis in "xyz"])[:, 0]
    with atomic_path(path) as temporary:
        PlyData([PlyElement.describe(rows, "vertex")]).write(temporary)
