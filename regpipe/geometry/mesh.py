"""The nearest points on a mesh's triangles."""

from typing import Any

import numpy as np

from regpipe.dependencies import import_open3d


class Mesh:
    def __init__(self, triangles: np.ndarray) -> None:
        """`triangles` is (T, 3, 3). Open3D works in single precision, so from their centre."""
        triangles = triangles[np.isfinite(triangles).all(axis=(1, 2))]
        self.centre = triangles[:, 0].mean(axis=0)
        self.size = float(np.abs(triangles - self.centre).max())
        corners = ((triangles - self.centre) / self.size).reshape(-1, 3).astype(np.float32)
        self._scene = import_open3d().t.geometry.RaycastingScene(nthreads=1)
        self._scene.add_triangles(corners, np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))
        self.closest(triangles[:1, 0])  # The first query builds the tree, which threads must not.

    def closest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 3) points: the nearest point on a triangle, and that triangle's unit normal."""
        found = self._query(points)
        nearest = found["points"].numpy().astype(np.float64) * self.size + self.centre
        return nearest, found["primitive_normals"].numpy().astype(np.float64)

    def nearest_triangles(self, points: np.ndarray) -> np.ndarray:
        """For (N, 3) points: the nearest triangle's index among the finite ones."""
        return self._query(points)["primitive_ids"].numpy().astype(np.int64)

    def _query(self, points: np.ndarray) -> Any:
        queries = ((points - self.centre) / self.size).astype(np.float32, order="C")
        return self._scene.compute_closest_points(queries, nthreads=1)
