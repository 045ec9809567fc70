"""A scan's colours or intensity on its surface, in a form that exposure leaves alone."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.grid import Grid, ball, nearest
from regpipe.geometry.jit import kernel
from regpipe.geometry.voxels import scattered
from regpipe.io.contents import Contents
from regpipe.pipeline.view import View

_SAMPLE = 40  # real points to a cell, at most
_SHADING = 7.0  # voxels: slower changes are light, range and vignetting as much as paint
_INNER = 0.93  # of the usual surroundings
_SLOPE = 1.8  # voxels, of the neighbourhood that gives a gradient


class Tones(NamedTuple):
    """A row a cell of the surface."""

    pattern: np.ndarray  # (N, C): each channel less its surroundings' mean, of unit variance
    gradients: np.ndarray  # (N, C, 3) of that, along the surface
    hues: np.ndarray  # (N, 2) shares of red and green; (N, 0) for intensity
    is_inner: np.ndarray  # (N,): with surroundings on all sides, so that both scans' are the same


def _varies(values: np.ndarray | None) -> bool:
    return values is not None and bool(np.nanmax(np.ptp(np.nan_to_num(values), axis=0)) > 0)


def channels(first: Contents, second: Contents) -> list[np.ndarray] | None:
    """(N, C) for each scan: colours if both have them, and else intensity or brightness."""
    if _varies(first.colours) and _varies(second.colours):
        return [np.asarray(each.colours) for each in (first, second)]
    found = []
    for each in (first, second):
        usable = [values for values in (each.intensity, each.colours) if _varies(values)]
        if not usable:
            return None
        found.append(
            np.asarray(usable[0]).reshape(len(each.points), -1).mean(axis=1, keepdims=True)
        )
    return found


@kernel
def _moments(
    grid: Grid, values: np.ndarray, radius: float, found: np.ndarray, sums: np.ndarray
) -> None:
    """(N, C + 4, 4): about each point, the sums of (channels, 1, x, y, z) times (1, x, y, z)."""
    count, points = values.shape[1], grid.points
    for i in range(len(values)):
        x, y, z = np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])
        for n in range(ball(grid, x, y, z, radius, found)):
            j = found[n]
            arm = (1.0, points[j, 0] - x, points[j, 1] - y, points[j, 2] - z)
            weight = 1.1 - (arm[1] ** 2 + arm[2] ** 2 + arm[3] ** 2) / radius**2
            for row in range(count + 4):
                value = weight * (values[j, row] if row < count else arm[row - count])
                for column in range(4):
                    sums[i, row, column] += value * arm[column]


def _around(grid: Grid, values: np.ndarray, radius: float) -> np.ndarray:
    sums = np.zeros((len(values), values.shape[1] + 4, 4))
    _moments(grid, np.ascontiguousarray(values), radius, np.empty(8192, np.int32), sums)
    return sums


def tones(view: View, values: np.ndarray, used: np.ndarray | None = None) -> Tones:
    """`used` is a mask of the cells that count."""
    assert view.contents and view.frame
    surface, count = view.surface, values.shape[1]
    chosen = scattered(len(values), _SAMPLE * len(surface.points))
    cells = nearest(surface.grid, view.frame.to_working(view.contents.points[chosen]), 1.0)
    kept = (cells >= 0) & np.isfinite(values[chosen]).all(axis=1)
    if used is not None:
        kept &= used[cells]
    cells, values = cells[kept], values[chosen][kept]
    sizes = np.bincount(cells, minlength=len(surface.points))[:, None]
    means = np.stack([np.bincount(cells, c, len(sizes)) for c in values.T], axis=1) / sizes.clip(1)
    wide = _around(surface.grid, np.c_[means, sizes > 0], _SHADING)[:, : count + 1, 0]
    pattern = (means - wide[:, :count] / wide[:, count:].clip(1e-9)) * (sizes > 0)
    # A few glints or reflectors must not outweigh the rest.
    limit = np.quantile(np.abs(pattern), 0.995, axis=0)
    pattern = pattern.clip(-limit, limit)
    pattern /= pattern.std(axis=0).clip(1e-12)
    near = _around(surface.grid, pattern, _SLOPE)
    system = near[:, count:] + 0.05 * np.diag([0.0, 1, 1, 1])
    system[:, 1:, 1:] += 100 * surface.normals[:, :, None] * surface.normals[:, None]
    gradients = np.linalg.solve(system, near[:, :count].mT)[:, 1:].mT
    hues = (means / means.sum(axis=1, keepdims=True).clip(1e-12))[:, : count - 1]
    return Tones(pattern, gradients, hues, wide[:, count] > _INNER * np.median(wide[:, count]))
