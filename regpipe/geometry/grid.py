"""Neighbour search on a uniform grid, for clouds whose points are about one unit apart."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.jit import kernel

_CELL = 2.0


class Grid(NamedTuple):
    """Points sorted by cell.

    Columns wrap around in x and y, so memory follows the number of points and not their extent.
    A column's cells are adjacent in memory, so a query reads one run of points a column.
    """

    points: np.ndarray  # (N, 3) float32
    starts: np.ndarray  # (side, side, layers + 1) int32: each cell's first point
    floor: float  # z of the lowest layer
    layers_per_unit: float


@kernel
def _layer(grid: Grid, z: float) -> int:
    return int(min(max((z - grid.floor) * grid.layers_per_unit, 0.0), grid.starts.shape[2] - 2.0))


@kernel
def _column(x: float) -> int:
    return int(x / _CELL + 2.0**30)


@kernel
def _sort_into_cells(grid: Grid, points: np.ndarray, order: np.ndarray, cells: np.ndarray) -> None:
    side, _, depth = grid.starts.shape
    starts = grid.starts.reshape(-1)
    for i in range(len(points)):
        column = (_column(points[i, 0]) & side - 1) * side + (_column(points[i, 1]) & side - 1)
        cells[i] = column * depth + _layer(grid, np.float64(points[i, 2]))
        starts[cells[i]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(points) - 1, -1, -1):
        starts[cells[i]] -= 1
        row = starts[cells[i]]
        order[row] = i
        for axis in range(3):
            grid.points[row, axis] = points[i, axis]


def build_grid(points: np.ndarray) -> tuple[Grid, np.ndarray]:
    """The grid, and the order in which it holds the points: `grid.points == points[order]`."""
    points = np.require(points, np.float64, ["C", "W"])
    heights = np.sort(points[:: len(points) // 256 + 1, 2]) if len(points) else np.zeros(1)
    low, high = heights[len(heights) // 100], heights[-1 - len(heights) // 100]
    side = max(32, 1 << int(np.sqrt(len(points) / 16)).bit_length())
    layers = int(min((high - low) / _CELL + 1, 2 * side, 128))
    grid = Grid(
        np.empty(points.shape, np.float32),
        np.zeros((side, side, layers + 1), np.int32),
        float(low),
        float(layers / (high - low + _CELL)),
    )
    order = np.empty(len(points), np.int64)
    _sort_into_cells(grid, points, order, np.empty_like(order))
    return grid, order


@kernel
def ball(grid: Grid, x: float, y: float, z: float, radius: float, found: np.ndarray) -> int:
    """Write the indices of the points within `radius` to `found`, as many as fit; count them."""
    points, starts = grid.points, grid.starts
    mask = starts.shape[0] - 1
    bottom, top = _layer(grid, z - radius), _layer(grid, z + radius) + 1
    first_u, first_v = _column(x - radius), _column(y - radius)
    count = 0
    for u in range(first_u, min(_column(x + radius), first_u + mask) + 1):
        for v in range(first_v, min(_column(y + radius), first_v + mask) + 1):
            for i in range(starts[u & mask, v & mask, bottom], starts[u & mask, v & mask, top]):
                square = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
                found[count] = i
                count = min(count + (square <= radius * radius), len(found) - 1)
    return count


@kernel
def closest(grid: Grid, x: float, y: float, z: float, radius: float) -> int:
    """The index of the nearest point within `radius`, or -1."""
    points, starts = grid.points, grid.starts
    mask = starts.shape[0] - 1
    bottom, top = _layer(grid, z - radius), _layer(grid, z + radius) + 1
    best, least = -1, radius * radius
    for u in range(_column(x - radius), _column(x + radius) + 1):
        for v in range(_column(y - radius), _column(y + radius) + 1):
            for i in range(starts[u & mask, v & mask, bottom], starts[u & mask, v & mask, top]):
                square = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
                best = i if square < least else best
                least = min(square, least)
    return best


@kernel
def _closest_each(grid: Grid, queries: np.ndarray, radius: float, found: np.ndarray) -> None:
    for i in range(len(queries)):
        found[i] = closest(grid, queries[i, 0], queries[i, 1], queries[i, 2], radius)


def nearest(grid: Grid, queries: np.ndarray, radius: float) -> np.ndarray:
    """For each query, the index of the nearest point within `radius`, or -1."""
    found = np.empty(len(queries), np.int64)
    _closest_each(grid, np.require(queries, np.float64, ["C", "W"]), float(radius), found)
    return found
