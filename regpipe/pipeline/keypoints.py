"""Stage: where to describe a surface. A longer list starts with the shorter one."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.grid import Grid, ball
from regpipe.geometry.jit import kernel
from regpipe.geometry.surface import Surface, interest
from regpipe.pipeline.stage import StageConfig


@dataclass(frozen=True)
class KeypointsConfig(StageConfig):
    method: str = "salient"


@kernel
def _spread(
    grid: Grid,
    order: np.ndarray,
    spacings: np.ndarray,
    gaps: np.ndarray,
    found: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """In passes, take each point that is its own spacing from all taken; then halve the areas."""
    count, scale = 0, 1.0
    widest = spacings[order[-1]]
    while True:
        for i in order:
            if gaps[i] < (scale * spacings[i]) ** 2:
                continue
            chosen[count] = i
            count += 1
            if count == len(chosen):
                return
            x, y, z = grid.points[i, 0], grid.points[i, 1], grid.points[i, 2]
            for n in range(ball(grid, float(x), float(y), float(z), scale * widest, found)):
                j = found[n]
                dx, dy, dz = grid.points[j, 0] - x, grid.points[j, 1] - y, grid.points[j, 2] - z
                gaps[j] = min(gaps[j], dx * dx + dy * dy + dz * dz + 1e-6)
            gaps[i] = -1.0
        scale *= 0.75


def salient(surface: Surface, count: int, seed: int, config: KeypointsConfig) -> np.ndarray:
    """Evenly spread, but closer together where the surface bends."""
    spacings = 0.9 / np.sqrt(interest(surface).astype(np.float64))
    chosen = np.empty(min(count, len(spacings)), np.int64)
    order = np.argsort(-surface.roughness)
    gaps = np.full(len(order), np.inf)
    _spread(surface.grid, order, spacings, gaps, np.empty(8192, np.int32), chosen)
    return surface.points[chosen]


def random(surface: Surface, count: int, seed: int, config: KeypointsConfig) -> np.ndarray:
    return surface.points[np.random.default_rng(seed).permutation(len(surface.points))[:count]]


METHODS = {"salient": salient, "random": random}
