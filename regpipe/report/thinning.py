"""A scan cut down to what a report can draw and measure."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact
from regpipe.geometry.grid import Grid, build_grid, nearest
from regpipe.geometry.surface import build_surface
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.voxels import scattered, voxel_means
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.scan import Scan

_SAMPLED_POINTS = 1_000_000
_MEASURED_POINTS = 20_000  # that other scans are compared with, however few are drawn
_FINEST = 0.25  # voxels between drawn points


class Thinned(NamedTuple):
    """Lengths are in voxels from the scan's middle, so map coordinates lose nothing."""

    points: np.ndarray  # (N, 3), evenly spread
    normals: np.ndarray  # (N, 3), of either sign
    grid: Grid  # at least as many points, to measure against
    grid_normals: np.ndarray
    middle: np.ndarray  # in the scan's own units
    pose: np.ndarray  # (4, 4) into the shared frame


def in_sight(points: np.ndarray) -> np.ndarray:
    """(N,): false for clumps so far off that they would shrink the picture."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    half, most = np.quantile(distances, [0.5, 0.9])
    return distances <= min(8 * half, 3 * most)


def thin(
    scan: Scan, transform: np.ndarray, origin: np.ndarray, voxel: float, count: int
) -> Thinned:
    """Up to `count` points, without strays. `origin` is the shared frame's, in the scans' units."""
    sample = scan.points[scattered(len(scan.points), _SAMPLED_POINTS)]
    # A scan in other units may be far smaller than a voxel.
    spacing = _FINEST * min(voxel, scan.voxel)
    points = voxel_means(sample, scan.middle, spacing)[0] * (spacing / voxel)
    surface = build_surface(voxel_means(points, np.zeros(3), 1.0)[0])
    partners = nearest(surface.grid, points, 2.0)
    points = points[partners >= 0]
    points = points[in_sight(points)]
    points = np.random.default_rng(0).permutation(points)[: max(count, _MEASURED_POINTS)]
    normals = surface.normals[nearest(surface.grid, points, 2.0)]
    grid, order = build_grid(points)
    pose = scan.frame(voxel).pose(transform, Frame(origin, voxel))
    drawn = np.arange(min(count, len(points)))
    return Thinned(points[drawn], normals[drawn], grid, normals[order], scan.middle, pose)


def residuals(scan: Thinned, other: Thinned) -> np.ndarray:
    """Each point's distance to the other's surface, or NaN where none passes within a voxel."""
    moved = transform_points(invert(other.pose) @ scan.pose, scan.points)
    met = contact(other.grid, other.grid_normals, moved, 1.0)
    return np.where(met.near, met.height, np.nan)
