"""Points sorted into cubes, so that those near a place are read without the rest."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from regpipe.pipeline.frame import Frame

TILE = 16  # voxels along a cube's edge
_STEPS = 2**16  # of a stored coordinate, along that edge
_BITS = 21  # of a cube's key, for each axis
_HALF = 2 ** (_BITS - 1)
_SHIFTS = np.array([2 * _BITS, _BITS, 0])
_CORNERS = np.array(list(product((-1, 1), repeat=3)))


def keys_of(places: np.ndarray) -> np.ndarray:
    """The cube of each (N, 3) place, which is in cubes. Strays share the outermost ones."""
    cubes = np.floor(places).clip(-_HALF, _HALF - 1).astype(np.int64) + _HALF
    return cubes[:, 0] << _SHIFTS[0] | cubes[:, 1] << _SHIFTS[1] | cubes[:, 2]


def cubes_of(keys: np.ndarray) -> np.ndarray:
    return (keys[:, None] >> _SHIFTS & 2 * _HALF - 1) - _HALF


def keys_near(points: np.ndarray, margin: float) -> np.ndarray:
    """The tiles within `margin` voxels of the points, which is at most half a tile."""
    return np.unique([keys_of((points + margin * corner) / TILE) for corner in _CORNERS])


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges from each start, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def rows_with(sorted_keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    first, after = (np.searchsorted(sorted_keys, wanted, side) for side in ("left", "right"))
    return spans(first, after - first)


def grouped(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts places by their cubes, and each cube's key, first row and count."""
    keys = keys_of(places)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return order, np.column_stack([keys[starts], starts, np.diff(starts, append=len(keys))])


def packed(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points in voxels as uint16 within their tiles, and the runs of `grouped`."""
    places = points[np.abs(points).max(axis=1) < (_HALF - 1) * TILE] / TILE
    order, runs = grouped(places)
    places = places[order]
    return ((places - np.floor(places)) * _STEPS).clip(0, _STEPS - 1).astype(np.uint16), runs


class Tiles(NamedTuple):
    frame: Frame
    runs: np.ndarray  # (R, 3) by key: a tile's key, first row and count; a tile may have several
    read: Callable[[np.ndarray], np.ndarray]  # rows of packed points

    def points(self, keys: np.ndarray) -> np.ndarray:
        """Those of some tiles, in the map's frame."""
        keys, starts, counts = self.runs[rows_with(self.runs[:, 0], keys)].T
        corners = self.frame.to_scan(TILE * (cubes_of(keys) + 0.5 / _STEPS))
        points = self.read(spans(starts, counts)) * (self.frame.voxel * TILE / _STEPS)
        points += np.repeat(corners, counts, axis=0)
        return points
