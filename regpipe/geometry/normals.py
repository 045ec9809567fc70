"""Local planes: the direction in which a neighbourhood spreads least."""

import math

import numpy as np

from regpipe.geometry.grid import Grid, ball
from regpipe.geometry.jit import kernel


@kernel
def _weakest_direction(
    xx: float, xy: float, xz: float, yy: float, yz: float, zz: float
) -> tuple[float, float, float, float]:
    """A covariance's unit eigenvector of least eigenvalue, and that eigenvalue's share of the sum.

    Closed form, since LAPACK is slow to compile and to call. Any direction serves where there is
    no plane: for a point or a line.
    """
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    spread = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    if spread < 1e-12:
        return 0.0, 0.0, 1.0, 1 / 3
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = math.acos(min(max(determinant / (2 * spread**3), -1.0), 1.0)) / 3
    least = mean + 2 * spread * math.cos(angle + 2 * math.pi / 3)
    # Every row of the adjugate of (covariance - least) points along the eigenvector.
    a, b, c = xx - least, yy - least, zz - least
    da, db, dc = b * c - yz * yz, a * c - xz * xz, a * b - xy * xy
    if da >= db and da >= dc:
        x, y, z = da, xz * yz - xy * c, xy * yz - xz * b
    elif db >= dc:
        x, y, z = xz * yz - xy * c, db, xy * xz - a * yz
    else:
        x, y, z = xy * yz - xz * b, xy * xz - a * yz, dc
    length = math.sqrt(x * x + y * y + z * z)
    if length < 1e-9 * spread * spread:
        return 0.0, 0.0, 1.0, 1 / 3
    return x / length, y / length, z / length, max(least, 0.0) / (3 * mean)


@kernel
def _fit_planes(
    grid: Grid, centres: np.ndarray, radius: float, found: np.ndarray, planes: np.ndarray
) -> None:
    for i in range(len(centres)):
        cx, cy, cz = np.float64(centres[i, 0]), np.float64(centres[i, 1]), np.float64(centres[i, 2])
        reach = radius
        count = ball(grid, cx, cy, cz, reach, found)
        if count < 7:
            reach *= 1.75
            count = ball(grid, cx, cy, cz, reach, found)
        total = 1e-12
        x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for n in range(count):
            j = found[n]
            dx, dy, dz = grid.points[j, 0] - cx, grid.points[j, 1] - cy, grid.points[j, 2] - cz
            # The weight fades towards the rim, so that the plane changes smoothly along a surface.
            weight = 1.1 - (dx * dx + dy * dy + dz * dz) / (reach * reach)
            wx, wy, wz = weight * dx, weight * dy, weight * dz
            total, x, y, z = total + weight, x + wx, y + wy, z + wz
            xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
            yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
        planes[i, 0], planes[i, 1], planes[i, 2], planes[i, 3] = _weakest_direction(
            xx - x * x / total,
            xy - x * y / total,
            xz - x * z / total,
            yy - y * y / total,
            yz - y * z / total,
            zz - z * z / total,
        )
        planes[i, 4] = count


def fit_planes(
    grid: Grid, centres: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Around each centre: the unit normal, of either sign; the roughness; the number of points.

    Roughness is the share of the variance that lies along the normal: 0 on a plane, at most 1/3.
    The radius grows where it holds too few points.
    """
    planes = np.empty((len(centres), 5), np.float32)
    centres = np.require(centres, np.float32, ["C", "W"])
    _fit_planes(grid, centres, float(radius), np.empty(8192, np.int32), planes)
    return np.ascontiguousarray(planes[:, :3]), planes[:, 3], planes[:, 4]


@kernel
def _lopsided(
    grid: Grid, normals: np.ndarray, radius: float, found: np.ndarray, offsets: np.ndarray
) -> None:
    for i in range(len(normals)):
        cx, cy, cz = grid.points[i, 0], grid.points[i, 1], grid.points[i, 2]
        count = ball(grid, np.float64(cx), np.float64(cy), np.float64(cz), radius, found)
        x = y = z = 0.0
        for n in range(count):
            j = found[n]
            x, y, z = (
                x + grid.points[j, 0] - cx,
                y + grid.points[j, 1] - cy,
                z + grid.points[j, 2] - cz,
            )
        up = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
        offsets[i] = math.sqrt(max(x * x + y * y + z * z - up * up, 0.0)) / count
        if count < 7:
            offsets[i] = radius


def lopsided(grid: Grid, normals: np.ndarray, radius: float) -> np.ndarray:
    """How far along the surface the centre of each point's neighbours lies; `radius` if few."""
    offsets = np.empty(len(normals))
    _lopsided(grid, normals, float(radius), np.empty(8192, np.int32), offsets)
    return offsets
