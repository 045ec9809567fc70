"""Point-to-plane ICP on a sample, with a robust weight."""

import math

import numpy as np

from regpipe.geometry.grid import Grid, closest
from regpipe.geometry.jit import kernel

_DAMPING = 3e-4  # holds still the directions that the surfaces do not constrain
_ALL = np.ones(6, bool)
_SAME_FACE = 0.7  # cosine: normals further apart belong to different surfaces


@kernel
def add_row(
    x: float,
    y: float,
    z: float,
    nx: float,
    ny: float,
    nz: float,
    gap: float,
    weight: float,
    row: np.ndarray,
    system: np.ndarray,
) -> None:
    """Add a point that should move by `gap` along a direction to the (6, 7) normal equations."""
    row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
    row[3], row[4], row[5], row[6] = nx, ny, nz, gap
    for u in range(6):
        for v in range(7):
            system[u, v] += weight * row[u] * row[v]


@kernel
def _accumulate(
    points: np.ndarray,
    normals: np.ndarray,
    grid: Grid,
    grid_normals: np.ndarray,
    pose: np.ndarray,
    reach: float,
    tolerance: float,
    row: np.ndarray,
    system: np.ndarray,
) -> float:
    """Sum the normal equations for a small motion of `points` in their own frame.

    Returns how much of the sample fits: a point counts 1 on the surface, and 0 far from it.
    """
    fit = 0.0
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
        y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
        z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
        j = closest(grid, x, y, z, reach)
        if j < 0:
            continue
        x, y, z = grid.points[j, 0] - x, grid.points[j, 1] - y, grid.points[j, 2] - z
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        if len(grid_normals):
            a, b, c = grid_normals[j, 0], grid_normals[j, 1], grid_normals[j, 2]
            mx = pose[0, 0] * a + pose[1, 0] * b + pose[2, 0] * c
            my = pose[0, 1] * a + pose[1, 1] * b + pose[2, 1] * c
            mz = pose[0, 2] * a + pose[1, 2] * b + pose[2, 2] * c
            cos = nx * mx + ny * my + nz * mz
            if nx == 0 and ny == 0 and nz == 0:  # A lone point has no normal of its own.
                nx, ny, nz, cos = mx, my, mz, 1.0
            if abs(cos) < _SAME_FACE:
                continue
            # The mean of both normals follows a curved surface better than either.
            sign = math.copysign(1.0, cos)
            nx, ny, nz = (nx + sign * mx) / 2, (ny + sign * my) / 2, (nz + sign * mz) / 2
        gap = x * (pose[0, 0] * nx + pose[0, 1] * ny + pose[0, 2] * nz)
        gap += y * (pose[1, 0] * nx + pose[1, 1] * ny + pose[1, 2] * nz)
        gap += z * (pose[2, 0] * nx + pose[2, 1] * ny + pose[2, 2] * nz)
        closeness = 1 / (1 + (gap / tolerance) ** 2)
        fit += closeness
        add_row(px, py, pz, nx, ny, nz, gap, closeness * closeness, row, system)
    return fit


@kernel
def solve_step(
    system: np.ndarray, radius: float, damping: float, pose: np.ndarray, motion: np.ndarray
) -> float:
    """Solve the equations and move `pose`. Returns about how far the points moved."""
    weight = system[3, 3] + system[4, 4] + system[5, 5] + 1e-9
    for u in range(6):
        system[u, u] += damping * weight * (radius * radius if u < 3 else 1.0)
    for u in range(6):
        for other in range(6):
            factor = system[other, u] / system[u, u] if other != u else 0.0
            for v in range(7):
                system[other, v] -= factor * system[u, v]
    for u in range(6):
        motion[u] = system[u, 6] / system[u, u]
    # Half the rotation vector is the vector part of a quaternion, to first order.
    scale = 1 / math.sqrt(4 + motion[0] ** 2 + motion[1] ** 2 + motion[2] ** 2)
    w, x, y, z = 2 * scale, motion[0] * scale, motion[1] * scale, motion[2] * scale
    for u in range(3):
        a, b, c = pose[u, 0], pose[u, 1], pose[u, 2]
        pose[u, 3] += a * motion[3] + b * motion[4] + c * motion[5]
        tx, ty, tz = 2 * (b * z - c * y), 2 * (c * x - a * z), 2 * (a * y - b * x)
        pose[u, 0] = a + w * tx + ty * z - tz * y
        pose[u, 1] = b + w * ty + tz * x - tx * z
        pose[u, 2] = c + w * tz + tx * y - ty * x
    turned = 2 * radius * math.sqrt(x * x + y * y + z * z)
    return turned + math.sqrt(motion[3] ** 2 + motion[4] ** 2 + motion[5] ** 2)


class Icp:
    """Moves a sample of one surface onto another. `grid_normals` may be left out."""

    def __init__(
        self,
        points: np.ndarray,
        normals: np.ndarray,
        grid: Grid,
        grid_normals: np.ndarray | None = None,
        free: np.ndarray = _ALL,
    ) -> None:
        """`free` says which of the six motions it may use."""
        if grid_normals is None:
            grid_normals = np.empty((0, 3), np.float32)
        self._clouds = points.astype(np.float64), normals.astype(np.float64), grid, grid_normals
        self._radius = float(np.linalg.norm(points) / np.sqrt(3 * len(points) + 1)) + 1e-6
        self._row, self._fixed = np.empty(7), np.flatnonzero(~free)

    def fit(self, pose: np.ndarray, reach: float, tolerance: float) -> float:
        """How many of the sample's points lie on the other surface, softly counted."""
        return _accumulate(*self._clouds, pose, reach, tolerance, self._row, np.zeros((6, 7)))

    def run(self, pose: np.ndarray, reach: float, tolerance: float, steps: int) -> np.ndarray:
        """Pair points within `reach`, and trust those within about `tolerance` of the plane."""
        pose = np.array(pose, order="C")
        for _ in range(steps):
            system = np.zeros((6, 7))
            _accumulate(*self._clouds, pose, reach, tolerance, self._row, system)
            if len(self._fixed):
                system[self._fixed], system[:, self._fixed] = 0, 0
            if solve_step(system, self._radius, _DAMPING, pose, self._row) < 0.04 * tolerance:
                break
        return pose
