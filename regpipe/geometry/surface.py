"""A scan at one voxel size, with what every later step needs to know about its surface."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from regpipe.geometry.grid import Grid, build_grid
from regpipe.geometry.normals import fit_planes
from regpipe.geometry.voxels import scattered

_NORMAL_RADIUS = 2.0
_NO_RIM = 0.03  # the share of a closed surface that looks like a rim, at sharp edges
_PARALLEL = 0.85  # cosine


@dataclass(frozen=True)
class Surface:
    """Lengths are in voxels."""

    grid: Grid
    normals: np.ndarray  # (N, 3) float32, of either sign
    roughness: np.ndarray  # (N,): 0 on a plane
    # (N,): whether the scan ends there, as at a shadow or the border of its view; found if unset
    rim: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        if len(self.rim) != len(self.points):
            object.__setattr__(self, "rim", fit_planes(self.grid, self.points, _NORMAL_RADIUS)[3])

    @property
    def points(self) -> np.ndarray:
        return self.grid.points

    @cached_property
    def is_sparse(self) -> bool:
        """Whether the points are too far apart to have normals, which are then zero."""
        return not self.normals.any()

    @cached_property
    def is_closed(self) -> bool:
        return bool(self.rim.mean() < _NO_RIM)

    @cached_property
    def typical_roughness(self) -> float:
        return float(np.median(self.roughness[::8]))


def build_surface(means: np.ndarray) -> Surface:
    """The surface through voxel means. Strays, which have next to no neighbours, are left out."""
    grid, _ = build_grid(means)
    normals, roughness, counts, rim = fit_planes(grid, grid.points, _NORMAL_RADIUS)
    kept = np.flatnonzero(counts >= 4)
    if len(means) // 4 < len(kept) < len(means):
        grid, order = build_grid(grid.points[kept])
        normals, roughness, rim = (values[kept[order]] for values in (normals, roughness, rim))
    return Surface(grid, normals, roughness, rim)


def sparse_surface(points: np.ndarray) -> Surface:
    zeros = np.zeros(len(points), np.float32)
    return Surface(build_grid(points)[0], np.zeros(points.shape, np.float32), zeros, zeros == 0)


def interest(surface: Surface) -> np.ndarray:
    """How much each point is worth describing. Flat patches all look alike."""
    return 0.004 + np.minimum(surface.roughness, 0.05)


def telling(normals: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` indices with all kinds of normal, since a floor suits any shift along it."""
    few = normals[scattered(len(normals), 48)]
    shares = np.cumsum(1 / (np.sum(np.abs(normals @ few.T) > _PARALLEL, axis=1) + 1.5))
    return np.unique(np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1]))
