"""Structures that repeat along x, in metres. One side differs, so that no half turn fits them."""

import math
from collections.abc import Callable

import numpy as np

from regpipe.datasets.simulator.solids import BOX, CYLINDER, Site

# Builds from -reach to reach along x, with a clear way along y = 0. Returns the (3,) period.
Repeat = Callable[[Site, float], np.ndarray]


def _places(period: float, reach: float) -> np.ndarray:
    count = math.ceil(reach / period)
    return period * np.arange(-count, count + 1)


def add_stairs(site: Site, reach: float) -> np.ndarray:
    run, rise, width = site.draw(0.25, 0.36), site.draw(0.14, 0.2), site.draw(1.1, 2.4)
    nosing, baluster = site.pick((0, 0.03)), site.draw(0.03, 0.06)
    for x in _places(run, reach):
        step = site.at(x, 0, x * rise / run)
        step.box((0, 0, -1), (run, width, 1))
        step.box((-nosing / 2, 0, -0.03), (run + nosing, width, 0.03))
        step.post((0, 0.08 - width / 2, 0), baluster, 0.9)
    length, slope = 2 * reach * math.hypot(1, rise / run), (0, -math.atan2(rise, run), 0)
    site.box((0, 0.08 - width / 2, 0.87), (length, 0.07, 0.06), slope)
    site.box((0, width / 2 + 0.1, -0.5), (length, 0.2, site.draw(0.9, 2.2)), slope)
    return np.array([run, 0, rise])


def add_colonnade(site: Site, reach: float) -> np.ndarray:
    period, half, height = site.draw(2, 4.5), site.draw(1.5, 3), site.draw(3, 5.5)
    shape, thick, pilaster = site.pick((BOX, CYLINDER)), site.draw(0.3, 0.8), site.draw(0.1, 0.5)
    site.box((0, 0, -1), (2 * reach, 2 * half + site.draw(2, 8), 1))
    site.box((0, half + 0.2, 0), (2 * reach, 0.4, height))
    site.box((0, -half, height), (2 * reach, thick + 0.2, 0.6))
    if site.chance(0.5):
        site.box((0, 0, height + 0.4), (2 * reach, 2 * half, 0.2))
    for x in _places(period, reach):
        site.add(shape, (x, -half, 0), (thick, thick, height))
        site.box((x, -half, 0), (thick + 0.3, thick + 0.3, 0.45))
        site.box((x, -half, height - 0.2), (thick + 0.2, thick + 0.2, 0.2))
        site.box((x, half, 0), (thick, pilaster, height))
    return np.array([period, 0, 0])


def add_track(site: Site, reach: float) -> np.ndarray:
    period, gauge = site.draw(0.55, 0.75), site.draw(1, 1.6)
    site.box((0, 0, -1.4), (2 * reach, 16, 1))
    site.box((0, 0, -0.4), (2 * reach, gauge + 2, 0.4))
    site.box((0, site.draw(3.2, 4.5), -0.4), (2 * reach, site.draw(0.4, 2), site.draw(0.7, 1.5)))
    for side in (-1, 1):
        site.box((0, side * gauge / 2, 0.08), (2 * reach, 0.07, 0.16))
    for x in _places(period, reach):
        site.box((x, 0, 0), (0.25, gauge + 1, 0.08))
    return np.array([period, 0, 0])


def add_tunnel(site: Site, reach: float) -> np.ndarray:
    period, half, height = site.draw(1, 3), site.draw(1.8, 3), site.draw(3, 5)
    rib = site.draw(0.08, 0.3)
    for base in (-0.3, height):
        site.box((0, 0, base), (2 * reach, 2 * half, 0.3))
    site.box((0, half, 0), (2 * reach, site.draw(0.8, 1.6), site.draw(0.3, 0.9)))
    pipe = site.draw(0.2, 0.5)
    site.add(
        CYLINDER,
        (0, 0.4 - half, 0.75 * height - reach),
        (pipe, pipe, 2 * reach),
        (0, math.pi / 2, 0),
    )
    for side in (-1, 1):
        site.box((0, side * (half + 0.15), 0), (2 * reach, 0.3, height))
    for x in _places(period, reach):
        site.box((x, 0, height - rib), (0.25, 2 * half, rib))
        for side in (-1, 1):
            site.box((x, side * half, 0), (0.25, 2 * rib, height))
    return np.array([period, 0, 0])
