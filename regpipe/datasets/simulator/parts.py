"""Machined parts, about one unit long and near the origin. Their most worked side faces +z."""

import math

import numpy as np

from regpipe.datasets.simulator.solids import BOX, CYLINDER, ROUNDED_BOX, Site, Solid, Triple
from regpipe.datasets.simulator.surfels import Step

_ALONG = (0.0, math.pi / 2, 0.0), (0.0, 0.0, math.pi / 2), (0.0, 0.0, 0.0)  # Turn z to each axis.


def random_part(site: Site) -> list[Step]:
    return site.pick((_plate, _bracket, _bracket, _block, _block, _housing, _flange, _shaft))(site)


def cut_out(site: Site) -> list[Step]:
    """A slab with a free outline, such as a gasket, a tool or a lid. Its top has little relief."""
    thick, steps = site.draw(0.015, 0.12), []
    for x in np.linspace(-0.3, 0.3, site.count(2, 5)):
        height, spot = thick * site.pick((1, 1, site.draw(0.3, 1))), site.rng.normal(0, 0.07, 2)
        centre = x + spot[0], spot[1], site.pick((0, site.draw(0, 0.01))) - height / 2
        if site.chance(0.5):
            steps.append(rod(centre, site.draw(0.15, 0.5), height))
        else:
            size = site.draw(0.3, 0.6), site.draw(0.06, 0.35), height
            steps.append(Step(Solid(BOX, centre, size, (site.draw(-0.6, 0.6), 0, 0))))
    for x, y in site.rng.uniform(-1, 1, (site.count(0, 3), 2)) * (0.4, 0.25):
        steps.append(rod((x, y, 0), site.draw(0.05, 0.2), 1, cut=True))
    return steps


def symmetric_part(site: Site) -> tuple[list[Step], int]:
    """A part, and how many turns about z fit it. The first step is its plate, about the origin."""
    order, thick = site.pick((2, 2, 2, 3, 4, 4, 5, 6, 8)), site.draw(0.04, 0.25)
    depth = site.draw(0.45, 0.7) if order == 2 else 0.85
    plate = (
        block((0, 0, 0), (0.85, depth, thick)) if order in (2, 4) else rod((0, 0, 0), 0.85, thick)
    )
    hub, height = site.draw(0.12, 0.25), site.draw(0.06, 0.25)
    steps = [
        plate,
        rod((0, 0, (thick + height) / 2), hub, height),
    ]  # Tells the top from the bottom.
    for ring in range(site.count(1, 2)):
        radius, width = depth * site.draw(0.28, 0.38), site.draw(0.06, 0.13)
        hole, rise = ring > 0 or site.chance(0.4), site.draw(0.04, 0.12)
        for angle in site.draw(0, math.pi) + np.arange(order) * 2 * math.pi / order:
            centre = radius * math.cos(angle), radius * math.sin(angle), (thick + rise) / 2
            steps.append(rod(centre, width, 1 if hole else rise, cut=hole))
    return steps, order


def block(
    centre: Triple | np.ndarray, size: Triple | np.ndarray, cut: bool = False, rounding: float = 0
) -> Step:
    shape = ROUNDED_BOX if rounding else BOX
    return Step(Solid(shape, _triple(centre), _triple(size), rounding=rounding), cut)


def rod(
    centre: Triple | np.ndarray, width: float, length: float, axis: int = 2, cut: bool = False
) -> Step:
    return Step(Solid(CYLINDER, _triple(centre), (width, width, length), _ALONG[axis]), cut)


def _triple(values: Triple | np.ndarray) -> Triple:
    return values[0], values[1], values[2]


def _work_face(site: Site, stock: Step, axis: int, count: int, side: int = 1) -> list[Step]:
    """Holes, pockets, bosses and ribs on the face of a block that looks along `side * axis`."""
    size, steps = np.array(stock.solid.size), []
    thick, narrow = size[axis], np.delete(size, axis).min()
    for _ in range(count):
        width = min(site.draw(0.05, 0.22), 0.6 * narrow)
        extent = np.minimum(width * site.rng.uniform(0.6, 2.2, 3), 0.8 * size)
        spot = stock.solid.centre + site.rng.uniform(-0.48, 0.48, 3) * (size - extent.clip(width))
        spot[axis] = stock.solid.centre[axis] + side * thick / 2
        height = site.draw(0.03, 0.16)
        proud = spot + side * height / 2 * np.eye(3)[axis]
        feature = site.pick(("hole", "hole", "pocket", "pocket", "boss", "boss", "pad", "rib"))
        if feature == "hole":
            steps.append(rod(spot, 0.7 * width, 2.1 * thick, axis, cut=True))
            if site.chance(0.4):
                steps.append(rod(spot, 1.2 * width, thick * site.draw(0.3, 0.9), axis, cut=True))
        elif feature == "pocket":
            extent[axis] = thick * site.pick((0.6, 1.2, 2.6))
            steps.append(block(spot, extent, True, site.pick((0, 0.02))))
        elif feature == "boss":
            steps.append(rod(proud, width, height, axis))
            if site.chance(0.5):
                steps.append(rod(spot, 0.55 * width, 2.1 * max(thick, height), axis, cut=True))
        else:
            if feature == "rib":
                along = (axis + site.count(1, 2)) % 3
                extent[:] = site.draw(0.015, 0.04)
                extent[along] = size[along] * site.draw(0.5, 0.9)
                proud[along] = stock.solid.centre[along]
            extent[axis] = height
            steps.append(block(proud, extent))
    return steps


def _trim(site: Site, size: Triple) -> list[Step]:
    """Notches and chamfers at the corners of a block that is centred on the origin."""
    steps = []
    for _ in range(site.count(0, 2)):
        corner = site.pick((-0.5, 0.5)) * size[0], site.pick((-0.5, 0.5)) * size[1], 0.0
        bite = size[0] * site.draw(0.2, 0.6), size[1] * site.draw(0.3, 0.8), 2 * size[2]
        yaw = site.pick((0, site.draw(0.4, 1.1)))
        steps.append(Step(Solid(BOX, corner, bite, (yaw, 0, 0)), cut=True))
    return steps


def _plate(site: Site) -> list[Step]:
    stock = block((0, 0, 0), (1, site.draw(0.35, 0.85), site.draw(0.015, 0.09)))
    return [stock, *_trim(site, stock.solid.size), *_work_face(site, stock, 2, site.count(4, 10))]


def _block(site: Site) -> list[Step]:
    size = site.draw(0.7, 0.95), site.draw(0.35, 0.6), site.draw(0.15, 0.45)
    stock = block((0, 0, 0), size, rounding=site.pick((0, site.draw(0.01, 0.08))))
    steps = [stock, *_trim(site, size), *_work_face(site, stock, 2, site.count(3, 6))]
    for _ in range(site.count(1, 5)):
        steps += _work_face(site, stock, site.count(0, 2), 1, site.pick((-1, 1)))
    return steps


def _bracket(site: Site) -> list[Step]:
    """An angle, a channel or a Z."""
    length, width, wall = site.draw(0.6, 0.95), site.draw(0.3, 0.7), site.draw(0.015, 0.1)
    base = block((0, 0, 0), (length, width, wall))
    steps = [base, *_work_face(site, base, 2, site.count(2, 5))]
    for end, up in [(-1, 1), (1, site.pick((-1, 1)))][: site.count(1, 2)]:
        height, span = site.draw(0.2, 0.55), width * site.pick((1, site.draw(0.4, 0.9)))
        x, y = end * (length - wall) / 2, (width - span) * site.draw(-0.5, 0.5)
        leg = block((x, y, up * height / 2), (wall, span, height))
        steps.append(leg)
        if site.chance(0.4):
            steps.append(rod((x, y, up * height), span, wall, 0))
            steps.append(rod((x, y, up * height), span * site.draw(0.3, 0.7), 2 * wall, 0, True))
        steps += _work_face(site, leg, 0, site.count(1, 3), -end)
    return steps


def _housing(site: Site) -> list[Step]:
    """A thin-walled tray."""
    size = np.array([site.draw(0.7, 0.95), site.draw(0.4, 0.7), site.draw(0.1, 0.35)])
    wall, rounding = site.draw(0.01, 0.04), site.pick((0, site.draw(0.02, 0.05)))
    shell = block((0, 0, 0), size, rounding=rounding)
    inside = size * (1, 1, 2) - (2 * wall, 2 * wall, 0)
    hollow = block((0, 0, wall + size[2] / 2), inside, True, rounding)
    floor = block((0, 0, (wall - size[2]) / 2), (size[0] - 0.1, size[1] - 0.1, wall))
    steps = [shell, hollow, *_work_face(site, floor, 2, site.count(3, 7))]
    for _ in range(site.count(1, 4)):
        axis, side = site.count(0, 1), site.pick((-1, 1))
        centre, extent = np.zeros(3), size.copy()
        centre[axis], extent[axis] = side * (size[axis] - wall) / 2, wall
        steps += _work_face(site, block(centre, extent), axis, 1, side)
    return steps


def _flange(site: Site) -> list[Step]:
    width, thick = site.draw(0.7, 0.95), site.draw(0.04, 0.14)
    hub, height = width * site.draw(0.3, 0.5), site.draw(0.08, 0.4)
    steps = [rod((0, 0, 0), width, thick), rod((0, 0, height / 2), hub, height + thick)]
    bolts, circle, bore = site.count(3, 8), (width + hub) / 4, site.draw(0.04, 0.1)
    for angle in np.arange(bolts) * 2 * math.pi / bolts:
        steps.append(rod((circle * math.cos(angle), circle * math.sin(angle), 0), bore, 1, 2, True))
    face = block((0, 0, 0), (0.8 * width, 0.8 * width, thick))
    steps += _trim(site, (0.8 * width, 0.8 * width, thick))
    steps += _work_face(site, face, 2, site.count(2, 4))
    return [*steps, rod((0, 0, 0), hub * site.draw(0.4, 0.85), 2, cut=True)]


def _shaft(site: Site) -> list[Step]:
    """Stepped along x, with flats, keyways and arms."""
    ends = np.sort([-0.5, 0.5, *site.rng.uniform(-0.4, 0.4, site.count(2, 4))])
    steps, extras = [], []
    for middle, length in zip((ends[1:] + ends[:-1]) / 2, np.diff(ends), strict=True):
        width = site.draw(0.12, 0.45)
        steps.append(rod((middle, 0, 0), width, length, 0))
        section = block((middle, 0, 0), (max(length, 0.1), 0.7 * width, 0.8 * width))
        extras += _work_face(site, section, site.pick((1, 2, 2)), 1)
    arm = site.draw(-0.35, 0.35), site.draw(0.1, 0.2), 0.0
    return [*steps, block(arm, (site.draw(0.05, 0.15), 2.2 * arm[1], 0.1)), *extras]
