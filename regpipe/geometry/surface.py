"""A scan at one voxel size, with what every later step needs to know about its surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.geometry.grid import Grid, build_grid
from regpipe.geometry.normals import fit_planes, lopsided

_NORMAL_RADIUS = 2.0
_LOPSIDED = 0.4  # voxels from a point to the centre of its neighbours; 0.7 at a straight edge


@dataclass(frozen=True)
class Surface:
    """Lengths are in voxels."""

    grid: Grid
    normals: np.ndarray  # (N, 3) float32, of either sign
    roughness: np.ndarray  # (N,): 0 on a plane

    @property
    def points(self) -> np.ndarray:
        return self.grid.points

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the points are too far apart to have normals, which are then zero."""
        return not self.normals.any()

    @cached_property
    def typical_roughness(self) -> float:
        return float(np.median(self.roughness[::8]))

    @cached_property
    def rim(self) -> np.ndarray:
        """(N,): whether the scan ends at a point, as at a shadow or the border of its view."""
        return lopsided(self.grid, self.normals, _NORMAL_RADIUS) > _LOPSIDED


def build_surface(means: np.ndarray) -> Surface:
    """The surface through voxel means. Strays, which have next to no neighbours, are left out."""
    grid, _ = build_grid(means)
    normals, roughness, counts = fit_planes(grid, grid.points, _NORMAL_RADIUS)
    kept = np.flatnonzero(counts >= 4)
    if len(means) // 4 < len(kept) < len(means):
        grid, order = build_grid(grid.points[kept])
        normals, roughness = normals[kept[order]], roughness[kept[order]]
    return Surface(grid, normals, roughness)


def sparse_surface(points: np.ndarray) -> Surface:
    return Surface(build_grid(points)[0], np.zeros(points.shape, "f4"), np.zeros(len(points), "f4"))


def interest(surface: Surface) -> np.ndarray:
    """How much each point is worth describing. Flat patches all look alike."""
    return 0.004 + np.minimum(surface.roughness, 0.05)
