"""ICP from many starts at once, on a volume that holds each cell's nearest surface point."""

import math
from typing import NamedTuple

import numpy as np

from regpipe.geometry.icp import add_row, solve_step
from regpipe.geometry.jit import kernel
from regpipe.geometry.surface import Surface

_CELLS = 64**3  # at most
_MARGIN = 3  # cells around the surface


class Lookup(NamedTuple):
    nearest: np.ndarray  # (X, Y, Z) int32
    corner: np.ndarray
    cell: float  # voxels
    points: np.ndarray
    normals: np.ndarray


@kernel
def _offer(lookup: Lookup, gaps: np.ndarray, u: int, v: int, w: int, point: int) -> None:
    x = lookup.corner[0] + (u + 0.5) * lookup.cell - lookup.points[point, 0]
    y = lookup.corner[1] + (v + 0.5) * lookup.cell - lookup.points[point, 1]
    z = lookup.corner[2] + (w + 0.5) * lookup.cell - lookup.points[point, 2]
    if x * x + y * y + z * z < gaps[u, v, w]:
        gaps[u, v, w], lookup.nearest[u, v, w] = x * x + y * y + z * z, point


@kernel
def _cell(lookup: Lookup, axis: int, value: float) -> int:
    place = (value - lookup.corner[axis]) / lookup.cell
    return int(min(max(place, 0.0), lookup.nearest.shape[axis] - 1.0))


@kernel
def _fill(lookup: Lookup, gaps: np.ndarray) -> None:
    """Each cell takes the best of its neighbours' points, in a sweep forth and one back."""
    points, nearest = lookup.points, lookup.nearest
    for i in range(len(points)):
        u, v = _cell(lookup, 0, points[i, 0]), _cell(lookup, 1, points[i, 1])
        _offer(lookup, gaps, u, v, _cell(lookup, 2, points[i, 2]), i)
    width, depth, height = nearest.shape
    for way in (1, -1):
        for a in range(width):
            u = a if way > 0 else width - 1 - a
            for b in range(depth):
                v = b if way > 0 else depth - 1 - b
                for c in range(height):
                    w = c if way > 0 else height - 1 - c
                    _offer(lookup, gaps, u, v, w, nearest[u - way * (a > 0), v, w])
                    _offer(lookup, gaps, u, v, w, nearest[u, v - way * (b > 0), w])
                    _offer(lookup, gaps, u, v, w, nearest[u, v, w - way * (c > 0)])


def lookup_cell(surface: Surface) -> float:
    """The size, in voxels, of the cells that a surface's lookup would have."""
    return max(1.0, float(np.cbrt(np.prod(np.ptp(surface.points, axis=0) + 8.0) / _CELLS)))


def build_lookup(surface: Surface) -> Lookup:
    cell, points = lookup_cell(surface), surface.points.astype(np.float64)
    shape = tuple((np.ptp(points, axis=0) / cell).astype(int) + 2 * _MARGIN + 1)
    corner = points.min(axis=0) - _MARGIN * cell
    lookup = Lookup(np.zeros(shape, np.int32), corner, cell, points, surface.normals)
    _fill(lookup, np.full(shape, np.inf, np.float32))
    return lookup


@kernel
def _descend(
    lookup: Lookup,
    points: np.ndarray,
    radius: float,
    tolerances: np.ndarray,
    poses: np.ndarray,
    fits: np.ndarray,
    row: np.ndarray,
    system: np.ndarray,
) -> None:
    for k in range(len(poses)):
        pose = poses[k]
        for tolerance in tolerances:
            fit = 0.0
            for u in range(6):
                for v in range(7):
                    system[u, v] = 0.0
            for i in range(len(points)):
                px, py, pz = points[i, 0], points[i, 1], points[i, 2]
                x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
                y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
                z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
                j = lookup.nearest[_cell(lookup, 0, x), _cell(lookup, 1, y), _cell(lookup, 2, z)]
                x, y, z = lookup.points[j, 0] - x, lookup.points[j, 1] - y, lookup.points[j, 2] - z
                a, b, c = lookup.normals[j, 0], lookup.normals[j, 1], lookup.normals[j, 2]
                height = x * a + y * b + z * c
                x, y, z = x - height * a, y - height * b, z - height * c
                # Along the surface, only what exceeds a cell pulls: the point is then past an edge.
                pull = max(0.0, 1 - 1.2 * lookup.cell / math.sqrt(x * x + y * y + z * z + 1e-12))
                x, y, z = height * a + pull * x, height * b + pull * y, height * c + pull * z
                gap = math.sqrt(x * x + y * y + z * z) + 1e-12
                nx = (pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z) / gap
                ny = (pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z) / gap
                nz = (pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z) / gap
                closeness = 1 / (1 + (gap / tolerance) ** 2)
                fit += closeness
                add_row(px, py, pz, nx, ny, nz, gap, closeness, row, system)
            fits[k] = fit / len(points)
            solve_step(system, radius, 0.01, pose, row)


def descend(
    lookup: Lookup, points: np.ndarray, poses: np.ndarray, tolerances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(K, 4, 4) poses after a step at each tolerance, and the share of `points` that each fits."""
    poses, fits = np.array(poses, np.float64, order="C"), np.empty(len(poses))
    points = np.ascontiguousarray(points, np.float64)
    radius = float(np.sqrt(np.mean(points**2))) + 1e-6
    _descend(lookup, points, radius, tolerances, poses, fits, np.empty(7), np.empty((6, 7)))
    return poses, fits
