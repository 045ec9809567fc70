"""Changes to a pair of scans that imitate other rooms, sensors and overlaps."""

import numpy as np

from regpipe.geometry.transforms import random_rotation


def random_warp(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) map for both scans, which makes another room of the same one: stretch and mirror."""
    stretch = np.exp(rng.uniform(-0.18, 0.18, 3)) * rng.choice([-1, 1])
    return stretch[:, None] * random_rotation(rng)


def degrade(points: np.ndarray, cells: int, rng: np.random.Generator) -> np.ndarray:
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
