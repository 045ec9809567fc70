"""The gap between two clouds at a place, from all their points in one ball, as M3C2 measures it.

Both means lie inside a curved surface by the same amount, so their difference is unbiased.
"""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.grid import Grid, ball
from regpipe.geometry.jit import kernel
from regpipe.geometry.normals import weakest_direction

_GROWTH = (1.0, 1.6, 2.6, 4.0)  # of a ball, until it holds a plane
_FREEDOM = 6  # points that a plane needs beside the two means
_LINE = 0.9  # the share of the variance along one direction, at which points hold no plane
_ASIDE = 0.5  # radii that the two means may lie apart along the surface


class Weighted(NamedTuple):
    grid: Grid
    counts: np.ndarray  # of the real points that each of its points stands for


class Gaps(NamedTuple):
    """A row a place, in the moving scan's frame."""

    points: np.ndarray  # (N, 3) on the moving scan
    normals: np.ndarray  # (N, 3)
    gaps: np.ndarray  # (N,): how far along its normal the other scan lies
    variances: np.ndarray  # (N,) of that, from the points' own scatter


@kernel
def _moments(
    cloud: Weighted,
    x: float,
    y: float,
    z: float,
    radius: float,
    found: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Write the mean offset, the covariance as (3, 3), and the effective number of points."""
    count = ball(cloud.grid, x, y, z, radius, found)
    points = cloud.grid.points
    total = squares = 1e-12
    a = b = c = xx = xy = xz = yy = yz = zz = 0.0
    for n in range(count):
        j = found[n]
        dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
        weight = cloud.counts[j] * (1.05 - (dx * dx + dy * dy + dz * dz) / (radius * radius))
        wx, wy, wz = weight * dx, weight * dy, weight * dz
        total, squares, a, b, c = total + weight, squares + weight * weight, a + wx, b + wy, c + wz
        xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
        yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
    a, b, c = a / total, b / total, c / total
    sums[0, 0], sums[0, 1], sums[0, 2], sums[4, 0] = a, b, c, total * total / squares
    sums[1, 0], sums[2, 1], sums[3, 2] = xx / total - a * a, yy / total - b * b, zz / total - c * c
    sums[1, 1] = sums[2, 0] = xy / total - a * b
    sums[1, 2] = sums[3, 0] = xz / total - a * c
    sums[2, 2] = sums[3, 1] = yz / total - b * c
    return count


@kernel
def _pool(pose: np.ndarray, own: np.ndarray, other: np.ndarray, both: np.ndarray) -> None:
    """In the moving frame: the step between the means, and the two scatters' sum."""
    for u in range(3):
        both[0, u] = -own[0, u]
        for i in range(3):
            both[0, u] += pose[i, u] * other[0, i]
        for v in range(u, 3):
            turned = 0.0
            for i in range(3):
                for j in range(3):
                    turned += pose[i, u] * other[1 + i, j] * pose[j, v]
            both[1 + u, v] = own[4, 0] * own[1 + u, v] + other[4, 0] * turned


@kernel
def _measure(
    moving: Weighted,
    fixed: Weighted,
    pose: np.ndarray,
    places: np.ndarray,
    smooth: np.ndarray,
    least: float,
    found: np.ndarray,
    work: np.ndarray,
    rows: np.ndarray,
) -> None:
    own, other, both = work[0], work[1], work[2]
    for i in range(len(places)):
        px, py, pz = places[i, 0], places[i, 1], places[i, 2]
        x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
        y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
        z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
        for growth in _GROWTH:
            radius = least * growth
            others = _moments(fixed, x, y, z, radius, found, other)
            owns = _moments(moving, px, py, pz, radius, found, own) if others else 0
            if owns == 0 or owns + others < _FREEDOM + 2:
                continue
            _pool(pose, own, other, both)
            a, b, c, flat, along = weakest_direction(
                both[1, 0], both[1, 1], both[1, 2], both[2, 1], both[2, 2], both[3, 2]
            )
            number, spread = own[4, 0] + other[4, 0], both[1, 0] + both[2, 1] + both[3, 2]
            step = both[0, 0] ** 2 + both[0, 1] ** 2 + both[0, 2] ** 2
            aside = (step - (a * both[0, 0] + b * both[0, 1] + c * both[0, 2]) ** 2) / radius**2
            if along > _LINE or aside > _ASIDE**2:
                continue
            # A wider plane's normal is less noisy, wherever this one does not tell against it.
            cos = a * smooth[i, 0] + b * smooth[i, 1] + c * smooth[i, 2]
            if 1 - cos * cos < 25 * flat / number:
                a, b, c = smooth[i, 0], smooth[i, 1], smooth[i, 2]
            rows[i, 0], rows[i, 1], rows[i, 2] = px + own[0, 0], py + own[0, 1], pz + own[0, 2]
            rows[i, 3], rows[i, 4], rows[i, 5] = a, b, c
            rows[i, 6] = a * both[0, 0] + b * both[0, 1] + c * both[0, 2]
            rows[i, 7] = flat * spread / max(number - 4, 1.0)
            rows[i, 8] = 1 / own[4, 0] + 1 / other[4, 0] + 4 * aside
            break


def cloud_gaps(
    moving: Weighted,
    fixed: Weighted,
    pose: np.ndarray,
    places: np.ndarray,
    normals: np.ndarray,
    radius: float,
) -> Gaps:
    """At those of `places` where both clouds hold a plane. `normals` are of the wider surface."""
    rows, work = np.zeros((len(places), 9)), np.empty((3, 5, 3))
    pose, places, normals = (np.ascontiguousarray(a, np.float64) for a in (pose, places, normals))
    _measure(
        moving, fixed, pose, places, normals, float(radius), np.empty(4096, np.int32), work, rows
    )
    rows = rows[rows[:, 8] > 0]
    # A few points can be flat by chance, so each ball's thickness leans on the typical one.
    thickness = (rows[:, 7] + np.median(rows[:, 7])) / 2 if len(rows) else rows[:, 7]
    return Gaps(rows[:, :3], rows[:, 3:6], rows[:, 6], thickness * rows[:, 8])


@kernel
def _to_planes(
    cloud: Weighted,
    points: np.ndarray,
    least: float,
    found: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
) -> None:
    for i in range(len(points)):
        for growth in _GROWTH:
            radius = least * growth
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            if _moments(cloud, x, y, z, radius, found, sums) < _FREEDOM:
                continue
            a, b, c, flat, along = weakest_direction(
                sums[1, 0], sums[1, 1], sums[1, 2], sums[2, 1], sums[2, 2], sums[3, 2]
            )
            height = a * sums[0, 0] + b * sums[0, 1] + c * sums[0, 2]
            aside = sums[0, 0] ** 2 + sums[0, 1] ** 2 + sums[0, 2] ** 2 - height**2
            if along <= _LINE and aside <= (_ASIDE * radius) ** 2:
                rows[i, 0] = abs(height)
                rows[i, 1] = (flat * (sums[1, 0] + sums[2, 1] + sums[3, 2])) ** 0.5
                break


def plane_distances(
    cloud: Weighted, points: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance to the cloud's local plane, and the cloud's RMS distance from that.

    Both are NaN where the cloud holds no plane around the point.
    """
    rows, points = np.full((len(points), 2), np.nan), np.ascontiguousarray(points, np.float64)
    _to_planes(cloud, points, float(radius), np.empty(4096, np.int32), np.empty((5, 3)), rows)
    return rows[:, 0], rows[:, 1]
