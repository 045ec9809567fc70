"""Free-standing objects, about one unit across and centred on their site."""

import math

import numpy as np

from regpipe.datasets.simulator.solids import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    ROUNDED_BOX,
    TORUS,
    Site,
    Triple,
)


def add_object(site: Site) -> None:
    (_statue if site.chance(0.65) else _machine_part)(site)


def _centred(
    site: Site, shape: int, centre: np.ndarray, size: Triple, angles: Triple, **style: float
) -> None:
    site.add(shape, (centre[0], centre[1], centre[2] - size[2] / 2), size, angles, **style)


def _statue(site: Site) -> None:
    """A body with limbs, each a wandering chain of shrinking ellipsoids."""
    wavelength = site.draw(0.1, 0.3)
    style = {"bump": wavelength * site.draw(0.015, 0.05), "wavelength": wavelength}
    body = site.draw(0.3, 0.6), site.draw(0.25, 0.45), site.draw(0.3, 0.75)
    _centred(site, ELLIPSOID, np.zeros(3), body, (0, 0, 0), **style)
    for _ in range(site.count(5, 10)):
        heading = site.rng.normal(size=3)
        position = 0.38 * np.array(body) * heading / np.linalg.norm(heading)
        width = site.draw(0.08, 0.28)
        for _ in range(site.count(1, 5)):
            heading = heading / np.linalg.norm(heading) + 0.5 * site.rng.normal(size=3)
            x, y, z = heading = heading / np.linalg.norm(heading)
            size = width * site.draw(1.2, 2), width, width * site.draw(0.5, 1)
            angles = math.atan2(y, x), -math.asin(z), site.draw(0, math.pi)
            _centred(site, ELLIPSOID, position, size, angles, **style)
            position, width = position + 0.4 * size[0] * heading, width * site.draw(0.65, 0.95)
    if site.chance(0.4):
        site.add(site.pick((BOX, CYLINDER)), (0, 0, -body[2] / 2 - 0.06), (0.55, 0.45, 0.1))


def _machine_part(site: Site) -> None:
    """A block with bosses, ribs and rings, mostly square to it."""
    body = site.draw(0.4, 0.8), site.draw(0.25, 0.55), site.draw(0.15, 0.45)
    _centred(site, site.pick((ROUNDED_BOX, CYLINDER)), np.zeros(3), body, (0, 0, 0), rounding=0.03)
    for _ in range(site.count(15, 40)):
        centre = site.rng.uniform(-0.45, 0.45, 3) * body
        face = site.count(0, 2)
        centre[face] = site.pick((-0.45, 0.45)) * body[face]
        shape = site.pick((BOX, ROUNDED_BOX, CYLINDER, CYLINDER, TORUS))
        width = site.draw(0.04, 0.26)
        depth = width if shape in (CYLINDER, TORUS) else site.draw(0.02, 0.2)
        height = width * site.draw(0.15, 0.3) if shape == TORUS else site.draw(0.04, 0.35)
        skew = site.draw(-0.8, 0.8) if site.chance(0.25) else 0.0
        angles = skew, math.pi / 2 * (face == 0), math.pi / 2 * (face == 1)
        taper = site.pick((0, 0, 0.4))
        _centred(site, shape, centre, (width, depth, height), angles, rounding=0.02, taper=taper)
