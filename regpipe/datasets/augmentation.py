"""Changes to a pair of scans that imitate other rooms, sensors and overlaps."""

import numpy as np

from regpipe.geometry.transforms import random_rotation

# Voxel sizes, as multiples of the usual one.
_USUAL_ZOOM = np.exp([-0.25, 0.3])
_FINE_ZOOM = (0.48, 0.78)
_COARSE_ZOOM = (1.35, 3.0)


def random_zoom(rezoomed_share: float, rng: np.random.Generator) -> float:
    """A factor on the voxel size: near 1, but for a share that is as far off as a search tries."""
    limits = np.log(_USUAL_ZOOM)
    if rezoomed_share and rng.random() < rezoomed_share:
        limits = np.log(_FINE_ZOOM if rng.random() < 0.5 else _COARSE_ZOOM)
    return float(np.exp(rng.uniform(*limits)))


def random_warp(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) map for both scans, which makes another room of the same one: stretch and mirror."""
    stretch = np.exp(rng.uniform(-0.18, 0.18, 3)) * rng.choice([-1, 1])
    return stretch[:, None] * random_rotation(rng)


def degrade(points: np.ndarray, cells: float, rng: np.random.Generator) -> np.ndarray:
    """Now and then, a sparser or noisier scan. Points are in voxels, and fill about `cells`."""
    if rng.random() < 0.2:
        points = points[
            rng.random(len(points)) < cells * np.exp(rng.uniform(-0.6, 1)) / len(points)
        ]
    if rng.random() < 0.25:
        points = points + rng.uniform(0, 0.35) * rng.standard_normal(points.shape, np.float32)
    return points


def crop_apart(
    first: np.ndarray, second: np.ndarray, band: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Masks that cut two scans in one frame from opposite sides, and leave a band to share.

    `band` is the share of the first scan's points that the band holds.
    """
    direction = rng.normal(size=3)
    along = first @ direction
    start = rng.uniform(0.3, 0.7) * (1 - band)
    low, high = np.quantile(along[:: len(along) // 512 + 1], [start, start + band])
    return along <= high, second @ direction >= low
