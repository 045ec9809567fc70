"""A scan at one voxel size, with what every later step needs to know about its surface."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.grid import Grid, build_grid
from regpipe.geometry.normals import fit_planes

_NORMAL_RADIUS = 2.0


@dataclass(frozen=True)
class Surface:
    """Lengths are in voxels."""

    grid: Grid
    normals: np.ndarray  # (N, 3) float32, of either sign
    roughness: np.ndarray  # (N,): 0 on a plane

    @property
    def points(self) -> np.ndarray:
        return self.grid.points


def build_surface(means: np.ndarray) -> Surface:
    """The surface through voxel means. Strays, which have next to no neighbours, are left out."""
    grid, _ = build_grid(means)
    normals, roughness, counts = fit_planes(grid, grid.points, _NORMAL_RADIUS)
    kept = np.flatnonzero(counts >= 4)
    if len(means) // 4 < len(kept) < len(means):
        grid, order = build_grid(grid.points[kept])
        normals, roughness = normals[kept[order]], roughness[kept[order]]
    return Surface(grid, normals, roughness)


def interest(surface: Surface) -> np.ndarray:
    """How much each point is worth describing. Flat patches all look alike."""
    return 0.004 + np.minimum(surface.roughness, 0.05)
