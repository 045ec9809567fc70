"""Tests that a random pair of scans, in one frame, shows what its label says."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from regpipe.datasets.simulator.solids import rotations_from_angles
from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.surface import build_surface
from regpipe.geometry.voxels import scattered, voxel_means

_SAMPLE = 600
_LEAST_OVERLAP = 0.1  # Of the smaller scan's cells.
_LEAST_CELLS = 150
_LEAST_STIFFNESS = 0.012  # Noise alone gives a plane about 0.003; a sphere's shifts have 0.33.


def turns(count: int, axis: int = 2) -> np.ndarray:
    """The (count, 3, 3) rotations about an axis by equal steps, from none."""
    angles = np.zeros((count, 3))
    angles[:, 2 - axis] = 2 * math.pi * np.arange(count) / count
    return rotations_from_angles(angles)


def _usual_symmetries() -> np.ndarray:
    """Those of a cube, of bolt circles about z and of shafts along x, without the identity."""
    cube = [a @ b @ c for a, b, c in product(turns(4, 0), turns(4, 1), turns(4, 2))]
    rings = [turns(count) for count in range(5, 9)]
    found = np.concatenate([cube, *rings, turns(8, 0)])
    found = found[np.unique(found.round(6) + 0.0, axis=0, return_index=True)[1]]
    return found[np.trace(found, axis1=1, axis2=2) < 3 - 1e-6]


SYMMETRIES = _usual_symmetries()
MIRRORINGS = np.concatenate([SYMMETRIES, [np.eye(3)]]) * (1, -1, 1)


def near(points: np.ndarray, others: np.ndarray, margin: float) -> np.ndarray:
    """Which points have one of the others within `margin`."""
    if not len(others):
        return np.zeros(len(points), bool)
    return nearest(build_grid(others / margin)[0], points / margin, 1.0) >= 0


def cells(points: np.ndarray, size: float) -> np.ndarray:
    """One point for each occupied cell, so that a share of them is a share of the area."""
    return voxel_means(points, np.zeros(3), size)[0] * size


def least_misfit(
    seen: np.ndarray, model: np.ndarray, rivals: Sequence[np.ndarray] | np.ndarray, margin: float
) -> float:
    """The share of `seen` that the best rival (3, 3) leaves off the model, less the truth's."""
    sample = seen[scattered(len(seen), _SAMPLE)]
    moved = sample @ np.concatenate([[np.eye(3)], rivals]).transpose(0, 2, 1)
    misfits = 1 - near(moved.reshape(-1, 3), model, margin).reshape(len(moved), -1).mean(axis=1)
    return float(misfits[1:].min() - misfits[0])


def overlap(first: np.ndarray, second: np.ndarray, cell: float) -> tuple[np.ndarray, float]:
    """The cells that both scans have, and their share of the scan with fewer."""
    small, large = sorted((cells(first, cell), cells(second, cell)), key=len)
    shared = small[near(small, large, cell)]
    return shared, len(shared) / max(len(small), 1)


def locks(first: np.ndarray, second: np.ndarray, cell: float) -> bool:
    """Whether the scans overlap enough, on a surface that no small motion slides along itself."""
    shared, share = overlap(first, second, cell)
    if share < _LEAST_OVERLAP or len(shared) < _LEAST_CELLS:
        return False
    surface = build_surface(shared / cell)
    arms = surface.points - surface.points.mean(axis=0)
    arms /= np.sqrt(np.mean(np.sum(arms**2, axis=1)))
    rows = np.hstack([np.cross(arms, surface.normals), surface.normals])
    return bool(np.linalg.eigvalsh(rows.T @ rows / len(rows))[0] > _LEAST_STIFFNESS)
