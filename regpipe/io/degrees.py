"""Telling longitude and latitude from lengths. No rigid transform makes sense in degrees."""

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Crs, finite_rows


def check_not_degrees(points: np.ndarray, crs: Crs | None) -> None:
    sample = finite_rows(points[:: len(points) // 5000 + 1])
    if not len(sample):
        return
    trim = len(sample) // 100  # a few strays must not decide
    low, high = np.sort(sample, axis=0)[[trim, -1 - trim]]
    nearer, farther = sorted(np.maximum(np.abs(low), np.abs(high))[:2])
    if nearer > 90 or farther > 360:
        return
    if (crs is not None and crs.in_degrees) or _is_squeezed(sample, low, high):
        raise InputError(
            "x and y are longitude and latitude in degrees, beside heights in other units; "
            "project them first (to UTM, for example, with `pdal translate` or QGIS)"
        )


def _is_squeezed(sample: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """A degree is about 100 km, so a site in degrees is a needle, far from the origin."""
    size = high - low
    width = size[:2].max()
    if size[:2].min() == 0 or width > 2 or np.abs(low[:2]).max() < 5 * width:
        return False
    if size[2] > 1000 * width:
        return True
    if size[2] < 100 * width or len(sample) < 100:
        return False
    # A mast or a borehole can be this slender, but only on terrain does the place fix the height.
    side = int(np.sqrt(len(sample) / 10))
    inside = sample[((sample >= low) & (sample <= high)).all(axis=1)]
    cells = ((inside[:, :2] - low[:2]) / size[:2] * (side - 1e-6)).astype(int) @ [side, 1]
    heights = inside[:, 2]
    means = np.bincount(cells, heights) / np.maximum(np.bincount(cells), 1)
    return bool((heights - means[cells]).var() < 0.1 * heights.var())
