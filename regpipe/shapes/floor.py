"""Cuts a scanned object free of the floor that it stands on. y is up."""

import numpy as np
from scipy import ndimage

# Lengths are shares of the scan's width.
_THICKNESS = 0.008  # on either side of the floor's plane
_CELL = 0.015  # of the plan view; things with a free cell between them are apart
_LEAST_FLOOR = 0.3  # of the points
_MOST_BENEATH = 0.1  # of the points, in dips of the ground
_FITS = 4
_MARGIN = 0.15  # of the object's width, by which a floor reaches past it on every side
_LEAST_HEIGHT = 5 * _THICKNESS
_LEAST_BULK = 0.4  # of all that stands on the floor; else it is a scene, and no one object
_FEWEST_POINTS = 100
_HEADINGS = np.exp(2j * np.pi * np.arange(8) / 8)


def _heights(points: np.ndarray) -> np.ndarray:
    """Above the nearly level plane that holds the most points."""
    layers, counts = np.unique(np.round(points[:, 1] / (2 * _THICKNESS)), return_counts=True)
    heights = points[:, 1] - 2 * _THICKNESS * layers[counts.argmax()]
    plan = np.column_stack([points[:, ::2], np.ones(len(points))])
    for _ in range(_FITS):
        near = np.abs(heights) < 2 * _THICKNESS
        heights = points[:, 1] - plan @ np.linalg.lstsq(plan[near], points[near, 1])[0]
    return heights


def _bulkiest(plan: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Which points belong to the largest thing. The plan view joins what gaps in a scan part."""
    cells = np.floor((plan - plan.min(0)) / _CELL).astype(int)
    filled = np.zeros(cells.max(0) + 1, bool)
    filled[*cells.T] = True
    things = ndimage.label(filled, np.ones((3, 3)))[0][*cells.T]
    return things == np.bincount(things, heights).argmax()


def _surrounds(floor: np.ndarray, thing: np.ndarray) -> bool:
    """A thing's own base, such as a laptop's, does not."""
    directions = np.array([_HEADINGS.real, _HEADINGS.imag])
    beyond = (floor @ directions).max(0) - (thing @ directions).max(0)
    return bool(beyond.min() > _MARGIN * np.ptp(thing, axis=0).max())


def without_floor(points: np.ndarray) -> np.ndarray:
    """A mask of the one object on a floor; of all points, unless they show that."""
    everything = np.ones(len(points), bool)
    width = np.ptp(points[:, ::2], axis=0).max()
    if not width > 0:
        return everything
    points = (points - points.mean(0)) / width
    heights, plan = _heights(points), points[:, ::2]
    floor, above = np.abs(heights) < _THICKNESS, heights >= _THICKNESS
    beneath = ~floor & ~above
    if floor.mean() < _LEAST_FLOOR or beneath.mean() > _MOST_BENEATH or not above.any():
        return everything
    thing = above.copy()
    thing[above] = _bulkiest(plan[above], heights[above])
    is_object = (
        thing.sum() >= _FEWEST_POINTS
        and heights[thing].max() > _LEAST_HEIGHT
        and heights[thing].sum() > _LEAST_BULK * heights[above].sum()
        and _surrounds(plan[floor], plan[thing])
    )
    return thing if is_object else everything
