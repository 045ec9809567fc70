"""Farthest points and nearest neighbours in batches of small clouds."""

from typing import Any, Protocol

import numpy as np

from regpipe.geometry.jit import kernel

_FAR = np.int32(2**31 - 1)


class Search(Protocol):
    """Both take (B, N, 3) float32 points, and return int64 indices into each cloud."""

    def farthest(self, points: Any, count: int) -> Any:
        """(B, count): the first point, then always the one farthest from those before it."""

    def nearest(self, points: Any, queries: Any, count: int) -> Any:
        """(B, Q, count) for (B, Q, 3) queries, nearest first."""


def rows(values: Any, indices: Any) -> Any:
    """Each cloud's own rows: (B, N, F) at (B, ...) gives (B, ..., F). For arrays and tensors."""
    return values[np.arange(len(values)).reshape(-1, *[1] * (indices.ndim - 1)), indices]


# The kernels compare squared distances by their bits, as int32: the order is the same, and
# integer minima vectorise where those of floats do not.
@kernel
def _squares(columns: np.ndarray, x: float, y: float, z: float, squares: np.ndarray) -> None:
    xs, ys, zs = columns[0], columns[1], columns[2]
    for n in range(len(xs)):
        dx, dy, dz = xs[n] - x, ys[n] - y, zs[n] - z
        squares[n] = dx * dx + dy * dy + dz * dz


@kernel
def _farthest(
    clouds: np.ndarray, squares: np.ndarray, bits: np.ndarray, gaps: np.ndarray, chosen: np.ndarray
) -> None:
    for b in range(len(clouds)):
        cloud, pick = clouds[b], np.int32(0)
        for n in range(len(gaps)):
            gaps[n] = _FAR
        for m in range(chosen.shape[1]):
            chosen[b, m] = pick
            _squares(cloud, cloud[0, pick], cloud[1, pick], cloud[2, pick], squares)
            widest = np.int32(0)
            for n in range(len(gaps)):
                gaps[n] = min(gaps[n], bits[n])
                widest = max(widest, gaps[n])
            pick = _FAR
            for n in range(len(gaps)):
                pick = min(pick, np.int32(n) if gaps[n] == widest else _FAR)


@kernel
def _kth_least(values: np.ndarray, k: int) -> int:
    least = _FAR
    for i in range(len(values)):
        value, within = values[i], np.int32(0)
        for j in range(len(values)):
            within = np.int32(within + np.int32(values[j] <= value))
        least = min(least, value if within >= k else _FAR)
    return int(least)


@kernel
def _nearest(
    clouds: np.ndarray,
    queries: np.ndarray,
    squares: np.ndarray,
    bits: np.ndarray,
    minima: np.ndarray,
    keys: np.ndarray,
    found: np.ndarray,
) -> None:
    """`bits` is `squares` as (rows, lanes). The k-th least of the lanes' minima bounds the k-th
    distance, so that only a few more than k points are left to sort."""
    k, lanes = found.shape[2], len(minima)
    for b in range(len(clouds)):
        for q in range(queries.shape[1]):
            _squares(clouds[b], queries[b, q, 0], queries[b, q, 1], queries[b, q, 2], squares)
            for lane in range(lanes):
                minima[lane] = _FAR
            for row in range(len(bits)):
                for lane in range(lanes):
                    minima[lane] = min(minima[lane], bits[row, lane])
            bound, count = _kth_least(minima, k), 0
            for row in range(len(bits)):
                for lane in range(lanes):
                    keys[count] = np.int64(bits[row, lane]) << 32 | row * lanes + lane
                    count += bits[row, lane] <= bound
            for i in range(count):
                key, rank = keys[i], 0
                for j in range(count):
                    rank += keys[j] < key
                if rank < k:
                    found[b, q, rank] = key & 0xFFFFFFFF


def _columns(points: np.ndarray, count: int) -> np.ndarray:
    if not 0 < count <= points.shape[1]:
        raise ValueError(f"cannot choose {count} of {points.shape[1]} points")
    if not np.isfinite(points).all():
        raise ValueError("points must be finite")
    return np.array(points.transpose(0, 2, 1), np.float32, order="C")


class KernelSearch:
    """The default search, on numpy arrays. It is exact, and a tie goes to the lower index."""

    def farthest(self, points: np.ndarray, count: int) -> np.ndarray:
        clouds = _columns(points, count)
        squares, gaps = np.empty(points.shape[1], np.float32), np.empty(points.shape[1], np.int32)
        chosen = np.empty((len(points), count), np.int64)
        _farthest(clouds, squares, squares.view(np.int32), gaps, chosen)
        return chosen

    def nearest(self, points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
        clouds, queries = _columns(points, count), np.array(queries, np.float32, order="C")
        lanes = 64 * -(-count // 32)
        bits = np.full((-(-points.shape[1] // lanes), lanes), _FAR)
        squares = bits.reshape(-1).view(np.float32)
        found = np.empty((*queries.shape[:2], count), np.int64)
        minima, keys = np.empty(lanes, np.int32), np.empty(bits.size + 1, np.int64)
        _nearest(clouds, queries, squares, bits, minima, keys, found)
        return found
