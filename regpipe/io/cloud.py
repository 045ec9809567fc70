"""What a file holds, whatever its format."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Fields = dict[str, np.ndarray]


class Lists(NamedTuple):
    """Lists of any lengths, end to end: the corners of each face, for example."""

    counts: np.ndarray
    values: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> Lists:
        return cls(np.full(len(rows), rows.shape[1]), rows.reshape(-1))

    @property
    def is_even(self) -> bool:
        return bool((self.counts == self.counts[:1]).all())

    def split(self) -> list[np.ndarray]:
        return np.split(self.values, np.cumsum(self.counts)[:-1])


class Station(NamedTuple):
    """A run of `size` consecutive points that one scanner position saw."""

    name: str
    size: int
    pose: np.ndarray  # (4, 4), from the scanner's frame to the cloud's


class Crs(NamedTuple):
    """A coordinate reference system, as the file states it."""

    wkt: str = ""
    geo_keys: tuple[Any, ...] = ()  # LAS records of GeoTIFF keys
    in_degrees: bool = False


@dataclass
class Cloud:
    """A point cloud or a mesh. Rows without coordinates are NaN, so that indices stay valid."""

    points: np.ndarray  # (N, 3) float64
    fields: Fields = field(default_factory=dict)  # (N,) or (N, K) each, named as in the file
    faces: Lists | None = None
    crs: Crs | None = None
    stations: list[Station] = field(default_factory=list)
    format: str = ""
    native: Any = None  # whatever else a writer of the same format needs
    native_only: list[str] = field(default_factory=list)  # what of that other formats lose
    unread: list[str] = field(default_factory=list)  # what the file has and this object has not
    placeholders: frozenset[str] = frozenset()  # fields that are absent if they hold only zeros
    is_single: bool = False  # whether the file's coordinates are 32-bit floats
    step: float | None = None  # between the file's coordinates, if they are integers
    has_adjusted_time: bool = False  # whether gps_time is adjusted standard time, not week time
    is_moved: bool = False  # if so, the last digits of its coordinates mean nothing


def finite_rows(points: np.ndarray) -> np.ndarray:
    """The rows without NaN or infinity; the same array if that is all of them."""
    finite = np.isfinite(points)
    if finite.all():
        return points
    return points.compress(finite[:, 0] & finite[:, 1] & finite[:, 2], axis=0)


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner. Column by column is ten times faster than `axis=0`."""
    return np.array([c.min() for c in points.T]), np.array([c.max() for c in points.T])
