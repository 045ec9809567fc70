"""Points as an image in which depth can be read."""

import numpy as np
from scipy import ndimage

from regpipe.report import colours
from regpipe.report.scene import Scene

_OVERSAMPLING = 2
_BORDER = 0.04  # of the image
_OUTLINE = 0.4  # the most that a nearer neighbour darkens a pixel


def _channels(codes: list[str]) -> np.ndarray:
    return np.reshape([list(bytes.fromhex(code[1:])) for code in codes], (-1, 3)) / 255


def paints(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Each point's (N, 3) colour by scan, and by its residual afterwards."""
    light = colours.DARKEST + (1 - colours.DARKEST) * scene.light[:, None]
    scans, rows = np.unique(scene.owners, return_inverse=True)
    by_scan = _channels([colours.scan_colour(index) for index in scans])[rows] * light
    ramp, count = _channels(colours.RESIDUALS), colours.RESIDUAL_STEPS
    residuals = scene.residuals
    steps = np.floor(residuals * count) / (count - 1)
    inside = np.transpose([np.interp(steps, np.linspace(0, 1, len(ramp)), c) for c in ramp.T])
    outside = _channels([colours.NO_OVERLAP]) * (1 + light) / 2
    return by_scan, np.where(np.isnan(residuals[:, None]), outside, inside)


def _splat_width(cells: np.ndarray) -> int:
    """About the spacing of the points in pixels, so that surfaces close."""
    block = 12
    pixels, blocks = (len(np.unique(cells // side @ [1, 1 << 20])) for side in (1, block))
    return int(np.clip(np.ceil(2.2 * block * np.sqrt(blocks / pixels)), 2, 8))


def splat(
    points: np.ndarray, paint: np.ndarray, width: float, height: float
) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """The RGBA image of (N, 3) points seen from +z, and its left, right, bottom and top."""
    size = _OVERSAMPLING * np.array([round(width), round(height)])
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    pixel = ((high - low) / size).max() / (1 - 2 * _BORDER) or 1.0
    corner = (low + high - pixel * size) / 2
    order = np.argsort(points[:, 2])
    cells = ((points[order, :2] - corner) / pixel).astype(int)

    # Ranks rise towards the viewer, so a maximum filter is a depth test.
    ranks = np.full(size[::-1], -1)
    np.maximum.at(ranks, (cells[:, 1], cells[:, 0]), np.arange(len(points)))
    reach = _splat_width(cells)
    ranks = ndimage.maximum_filter(ranks, reach)
    seen = order[ranks]

    depths = np.where(ranks >= 0, points[seen, 2], points[:, 2].min()) / pixel
    behind = ndimage.maximum_filter(depths, 5) - depths
    shade = 1 - _OUTLINE * np.clip(behind / (6 * reach) - 0.5, 0, 1)
    image = np.dstack([paint[seen] * shade[..., None], ranks >= 0])
    (left, bottom), (right, top) = corner, corner + pixel * size
    return np.round(255 * image).astype(np.uint8), (left, right, bottom, top)
