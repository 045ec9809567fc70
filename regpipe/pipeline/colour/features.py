"""Descriptors and compasses of a surface's pattern, for the stages match and estimate."""

import numpy as np

from regpipe.geometry.grid import Grid, ball
from regpipe.geometry.jit import kernel
from regpipe.geometry.patches import frames_about
from regpipe.geometry.surface import Surface
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.colour.tones import Tones
from regpipe.pipeline.describe import Features

_RADIUS = 9.0  # voxels
_RINGS = 6


@kernel
def _rings(
    grid: Grid,
    pattern: np.ndarray,
    centres: np.ndarray,
    frames: np.ndarray,
    found: np.ndarray,
    sums: np.ndarray,
) -> None:
    """(B, 3, rings, C): each ring's sum, and its sums times the azimuth's cosine and sine."""
    for i in range(len(centres)):
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        for n in range(ball(grid, x, y, z, _RADIUS, found)):
            j = found[n]
            dx, dy, dz = grid.points[j, 0] - x, grid.points[j, 1] - y, grid.points[j, 2] - z
            u = frames[i, 0, 0] * dx + frames[i, 0, 1] * dy + frames[i, 0, 2] * dz
            v = frames[i, 1, 0] * dx + frames[i, 1, 1] * dy + frames[i, 1, 2] * dz
            flat = (u * u + v * v) ** 0.5 + 1e-9
            place = min((dx * dx + dy * dy + dz * dz) ** 0.5 / _RADIUS, 0.999) * (_RINGS - 1)
            for ring in (int(place), int(place) + 1):
                # So that rings of all lengths scatter alike.
                weight = (1 - abs(place - ring)) / (ring + 0.5) ** 0.75
                for c in range(pattern.shape[1]):
                    sums[i, 0, ring, c] += weight * pattern[j, c]
                    sums[i, 1, ring, c] += weight * pattern[j, c] * u / flat
                    sums[i, 2, ring, c] += weight * pattern[j, c] * v / flat


def pattern_features(surface: Surface, tones: Tones, count: int, both_sides: bool) -> Features:
    """At up to `count` of the most patterned cells. A wall's front cannot be told from its back."""
    strength = np.sum(tones.gradients**2, axis=(1, 2))
    chosen = np.flatnonzero(
        strength >= np.quantile(strength, 1 - min(2 * count / len(strength), 1))
    )
    chosen = chosen[scattered(len(chosen), count)]
    centres, axes = surface.points[chosen].astype(float), surface.normals[chosen].astype(float)
    if both_sides:
        centres, axes = np.r_[centres, centres], np.r_[axes, -axes]
    frames = frames_about(axes)
    sums = np.zeros((len(centres), 3, _RINGS, tones.pattern.shape[1]))
    _rings(surface.grid, tones.pattern, centres, frames, np.empty(8192, np.int32), sums)
    rows = sums.reshape(len(centres), 3, -1)
    rows = (rows / np.sqrt(np.sum(rows**2, axis=(1, 2)) + 1e-12)[:, None, None]).astype(np.float32)
    return Features(centres, frames, rows[:, 0], rows[:, 1:], np.zeros(len(centres), np.float32))
