"""What a file or an object knows about a scan, beside its points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.geometry.mesh import Mesh
from regpipe.io.cloud import Cloud, Fields
from regpipe.io.crs import unit_length, units
from regpipe.io.fields import COLOURS, NORMALS, find
from regpipe.io.surface import sample_surface, triangles

_LEAK = 1e-3  # of a mesh's area


@dataclass(frozen=True, eq=False)
class Contents:
    """`colours`, `intensity` and `normals` have a row for each of `points`, or are None.

    They are read when first asked for, since a file is read faster without them.
    """

    points: np.ndarray  # (N, 3) finite float64; of a mesh, points on its surface
    cloud: Cloud  # as stored
    read_fields: Callable[[], Fields] = dict

    @cached_property
    def _fields(self) -> Fields:
        return self.cloud.fields or self.read_fields()

    def _columns(self, *names: str) -> np.ndarray | None:
        if not (found := find(self._fields, *names)):
            return None
        values = np.column_stack([self._fields[name] for name in found]).astype(np.float64)
        stored = self.cloud.points
        if self.cloud.faces is not None:
            stored, values = (sample_surface(stored, self.cloud.faces, v) for v in (stored, values))
        return values[np.isfinite(stored).all(axis=1)]

    @cached_property
    def colours(self) -> np.ndarray | None:
        """(N, 3) red, green and blue, on the file's own scale."""
        return self._columns(*COLOURS)

    @cached_property
    def intensity(self) -> np.ndarray | None:
        values = self._columns("intensity")
        return None if values is None else values[:, 0]

    @cached_property
    def normals(self) -> np.ndarray | None:
        return self._columns(*NORMALS)

    @cached_property
    def triangles(self) -> np.ndarray | None:
        """(T, 3, 3): the corners of a mesh's faces."""
        if self.cloud.faces is None:
            return None
        return self.cloud.points[triangles(self.cloud.points, self.cloud.faces)]

    @cached_property
    def mesh(self) -> Mesh | None:
        """None also where the faces were of no use, and `points` are the vertices."""
        if self.triangles is None or not self.is_sampled:
            return None
        return Mesh(self.triangles)

    @property
    def is_sampled(self) -> bool:
        return not np.array_equal(self.points[:8], self.cloud.points[:8])

    @cached_property
    def is_solid(self) -> bool:
        """Whether it is a mesh that encloses a volume, so that its faces' areas cancel."""
        if self.triangles is None:
            return False
        areas = np.cross(*(self.triangles[:, 1:] - self.triangles[:, :1]).transpose(1, 0, 2))
        total = np.linalg.norm(areas, axis=1).sum()
        return bool(np.linalg.norm(areas.sum(axis=0)) < _LEAK * total)

    @property
    def scanners(self) -> np.ndarray:
        """(K, 3): the scanner positions that the file states."""
        return np.array([station.pose[:3, 3] for station in self.cloud.stations]).reshape(-1, 3)

    @cached_property
    def unit(self) -> str | None:
        """The name of the unit of x and y, such as "metre", if the file states one."""
        if self.cloud.format == ".e57":  # The standard allows no other.
            return "metre"
        return None if self.cloud.crs is None else units(self.cloud.crs)[0]

    @cached_property
    def metres(self) -> tuple[float | None, float | None]:
        """The length of the unit of x and y, and of that of z, as far as the file states them."""
        if self.cloud.crs is None:
            return (1.0, 1.0) if self.unit else (None, None)
        plan, height = map(unit_length, units(self.cloud.crs))
        return plan, height

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Contents:
        """With its points and corners moved, and its fields as they are."""
        points = move(self.points)
        stored = points if self.points is self.cloud.points else move(self.cloud.points)
        return Contents(points, replace(self.cloud, points=stored), lambda: self._fields)

    def scaled(self, factors: np.ndarray) -> Contents:
        """With each axis multiplied by its factor."""
        return self if (factors == 1).all() else self.moved(lambda points: points * factors)

    def without_unit(self) -> Contents:
        return replace(self, cloud=replace(self.cloud, crs=None, format=""))
