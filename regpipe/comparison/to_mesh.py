"""Signed distances to a mesh. Open3D finds the triangle, and the rest is in double precision."""

import numpy as np

from regpipe.comparison.sides import CORNERS, EDGES, Sides, find_sides
from regpipe.geometry.jit import kernel
from regpipe.geometry.mesh import Mesh

_PAST_THE_RIM = 0.1  # of its height, that a point may lie beside an open mesh's rim
_ON_THE_RIM = 1e-6  # of the mesh's size: what rounding may move a point by


@kernel
def _to_triangle(
    corners: np.ndarray, normals: np.ndarray, t: int, px: float, py: float, pz: float
) -> tuple[float, int, float, float, float]:
    """The squared distance, the nearest part, and the step from there to the point."""
    nx, ny, nz = normals[t, 0], normals[t, 1], normals[t, 2]
    height = nx * (px - corners[t, 0, 0]) + ny * (py - corners[t, 0, 1])
    height += nz * (pz - corners[t, 0, 2])
    least, part, sx, sy, sz = height * height, 0, height * nx, height * ny, height * nz
    for a in range(3):
        b = (a + 1) % 3
        ax, ay, az = corners[t, a, 0], corners[t, a, 1], corners[t, a, 2]
        x, y, z = px - ax, py - ay, pz - az
        ex, ey, ez = corners[t, b, 0] - ax, corners[t, b, 1] - ay, corners[t, b, 2] - az
        if nx * (ey * z - ez * y) + ny * (ez * x - ex * z) + nz * (ex * y - ey * x) >= 0:
            continue  # on the triangle's side of this edge
        along = min(max((ex * x + ey * y + ez * z) / (ex * ex + ey * ey + ez * ez), 0.0), 1.0)
        x, y, z = x - along * ex, y - along * ey, z - along * ez
        if part == 0 or x * x + y * y + z * z < least:
            least, sx, sy, sz = x * x + y * y + z * z, x, y, z
            part = CORNERS + a if along == 0 else CORNERS + b if along == 1 else EDGES + a
    return least, part, sx, sy, sz


@kernel
def _measure(
    sides: Sides, points: np.ndarray, nearest: np.ndarray, slack: float, distances: np.ndarray
) -> None:
    corners, normals = sides.triangles, sides.normals
    for i in range(len(points)):
        t, px, py, pz = nearest[i], points[i, 0], points[i, 1], points[i, 2]
        found, before = _to_triangle(corners, normals, t, px, py, pz), -1
        # Among slivers, single precision picks a wrong one. So walk on over edges and corners.
        while found[1] and t != before:
            row, before = sides.parts[t, found[1]], t
            for place in range(sides.starts[row], sides.starts[row + 1]):
                other = _to_triangle(corners, normals, sides.owners[place], px, py, pz)
                if other[0] < found[0]:
                    found, t = other, sides.owners[place]
        square, part, x, y, z = found
        row, height = (
            sides.parts[t, part],
            normals[t, 0] * x + normals[t, 1] * y + normals[t, 2] * z,
        )
        if sides.is_rim[row] and square - height**2 > (_PAST_THE_RIM * height) ** 2 + slack**2:
            distances[i] = np.nan
        else:
            side = normals[row, 0] * x + normals[row, 1] * y + normals[row, 2] * z
            distances[i] = square**0.5 if side >= 0 else -(square**0.5)


class MeshDistances:
    def __init__(self, triangles: np.ndarray) -> None:
        """`triangles` is (T, 3, 3), each finite and with an area."""
        self._sides = find_sides(triangles)
        self._mesh = Mesh(self._sides.triangles)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Positive outside, and NaN past the rim of an open mesh."""
        nearest, distances = self._mesh.nearest_triangles(points), np.full(len(points), np.nan)
        # Open3D answers with an index past the end where single precision overflows.
        nearest = nearest.clip(max=len(self._sides.triangles) - 1)
        _measure(self._sides, points, nearest, _ON_THE_RIM * self._mesh.size, distances)
        return distances
