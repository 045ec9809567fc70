"""Pairs for releases that give each fragment a pose in the world, and list no pairs."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array

from regpipe.datasets.scenes import Pair
from regpipe.geometry.transforms import transform_points

_CELL = 0.1  # metres
_LEAST_OVERLAP = 0.3  # of the smaller fragment's cells


def _cells(points: np.ndarray) -> np.ndarray:
    return np.unique(np.floor(points / _CELL).astype(np.int64) @ [1, 1 << 20, 1 << 40])


def overlapping_pairs(
    load: Callable[[int], np.ndarray], poses: Mapping[int, np.ndarray]
) -> list[Pair]:
    """The fragments that share enough cells of one grid. `poses` map them into the world."""
    if len(poses) < 2:
        return []
    numbers = list(poses)
    cells = [_cells(transform_points(pose, load(number))) for number, pose in poses.items()]
    sizes = np.array([len(own) for own in cells])
    columns = np.unique(np.concatenate(cells), return_inverse=True)[1]
    filled = csr_array((np.ones(len(columns)), columns, np.r_[0, sizes.cumsum()]))
    overlaps = (filled @ filled.T).toarray() / np.minimum.outer(sizes, sizes)
    ends = (
        (numbers[i], numbers[j]) for i, j in np.argwhere(np.triu(overlaps, 1) >= _LEAST_OVERLAP)
    )
    return [Pair(j, i, np.linalg.inv(poses[i]) @ poses[j]) for i, j in ends]
