"""When coordinates may be stored as 32-bit floats, which is all that many programs load."""

import numpy as np

from regpipe.io.cloud import bounds, finite_rows

_SHARE_OF_SPACING = 0.01
_LARGEST_ERROR = 5e-4  # as in a LAS with steps of 1 mm; sparse points may still be exact ones
_SHARE_OF_SIZE = 1e-6  # the error allowed instead, if it is more, for a source that had floats
_PROBES, _NEIGHBOURHOOD = 32, 2**14  # points

NEEDS_DOUBLES = (
    "the coordinates are doubles, since floats would move them by up to {error:.1g}; "
    "PCL before 1.15 loads doubles as zeros, and so does Open3D from a PCD"
)


def single_error(points: np.ndarray) -> float:
    """The most that 32-bit floats would change a coordinate."""
    return max(float(np.abs(c.astype(np.float32) - c).max()) for c in finite_rows(points).T)


def spacing(points: np.ndarray) -> float:
    """The usual distance to the nearest other point, among a cloud's first finite points."""
    near = finite_rows(points)[:_NEIGHBOURHOOD]
    gaps = []
    for probe in near[:: len(near) // _PROBES + 1]:
        squares = sum((column - at) ** 2 for column, at in zip(near.T, probe, strict=True))
        gaps.append(np.min(squares, where=squares > 0, initial=np.inf))
    return float(np.sqrt(np.median(gaps)))


def tolerance(points: np.ndarray, count: int, gap: float, was_single: bool) -> float:
    """An error far below the resolution of `count` points that are `gap` apart.

    `points` needs to hold only the cloud's extremes.
    """
    low, high = bounds(finite_rows(points))
    size = float((high - low).max()) or np.inf
    gap = min(gap, size / np.sqrt(count))  # the first points of a shuffled file are too far apart
    largest = max(_LARGEST_ERROR, _SHARE_OF_SIZE * size if was_single and size < np.inf else 0)
    return min(_SHARE_OF_SPACING * gap, largest)


def fits_single(points: np.ndarray, was_single: bool) -> bool:
    return single_error(points) <= tolerance(points, len(points), spacing(points), was_single)
