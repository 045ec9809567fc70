"""The nearest points on a mesh's triangles."""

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
        queries = ((points - self.centre) / self.size).astype(np.float32)
        found = self._scene.compute_closest_points(queries, nthreads=1)
        nearest = found["points"].numpy().astype(np.float64) * self.size + self.centre
        return nearest, found["primitive_normals"].numpy().astype(np.float64)
