"""Furnished rooms, in metres."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator import furniture, props
from regpipe.datasets.simulator.solids import BOX, Site

# A builder, and the least and greatest width of what it builds.
Piece = tuple[Callable[[Site, float], None], float, float]

_BATH: Piece = furniture.bath, 1.4, 1.8
_BED: Piece = furniture.bed, 0.95, 1.9
_CABINET: Piece = furniture.cabinet, 0.4, 1.6
_CHAIR: Piece = furniture.chair, 0.42, 0.58
_COUNTER: Piece = furniture.counter, 0.8, 2.6
_DESK: Piece = furniture.desk, 1.0, 2.0
_ODDMENT: Piece = furniture.oddment, 0.35, 0.6
_SHELVES: Piece = furniture.shelves, 0.6, 1.6
_SOFA: Piece = furniture.sofa, 0.85, 2.4
_STAIRS: Piece = furniture.stairs, 1.6, 3.0
_TABLE: Piece = furniture.table, 0.6, 1.8
_TOILET: Piece = furniture.toilet, 0.5, 0.6
_WARDROBE: Piece = furniture.wardrobe, 0.6, 1.4

# What stands along the walls, and what stands free.
_STYLES = {
    "lounge": ((_SOFA, _SOFA, _CABINET, _SHELVES, _CHAIR, _ODDMENT), (_TABLE, _TABLE, _SOFA)),
    "bedroom": ((_BED, _CABINET, _CABINET, _WARDROBE, _DESK, _ODDMENT), (_CHAIR, _ODDMENT)),
    "hotel": ((_BED, _BED, _CABINET, _CABINET, _DESK, _SOFA, _ODDMENT), (_CHAIR, _ODDMENT)),
    "kitchen": ((_COUNTER, _COUNTER, _COUNTER, _WARDROBE, _SHELVES, _ODDMENT), (_TABLE, _CHAIR)),
    "bathroom": ((_BATH, _TOILET, _COUNTER, _CABINET, _ODDMENT), (_ODDMENT,)),
    "office": ((_DESK, _DESK, _DESK, _SHELVES, _CABINET, _ODDMENT), (_TABLE, _DESK, _CHAIR)),
    "study": ((_SHELVES, _SHELVES, _DESK, _SOFA, _STAIRS, _ODDMENT), (_TABLE, _CHAIR)),
}
_WALL = 0.2  # Thickness, and so the greatest depth of a recess.


def add_room(site: Site, width: float, depth: float, height: float = 2.6) -> None:
    """A closed room whose floor is centred on the site."""
    along_walls, free = site.pick(tuple(_STYLES.values()))
    _add_slabs(site, width, depth, height)
    for side in range(4):
        length, distance = (width, depth / 2) if side % 2 == 0 else (depth, width / 2)
        wall = site.at(0, 0, 0, side * math.pi / 2).at(0, -distance)
        _add_wall(wall, length, height)
        _line_wall(wall, length, along_walls)
    for _ in range(site.count(1, max(1, round(width * depth / 8)))):
        build, least, most = site.pick(free)
        yaw = site.count(0, 3) * math.pi / 2 + site.pick((0, 1)) * site.draw(-0.8, 0.8)
        x, y = (width - 2) * site.draw(-0.5, 0.5), (depth - 2) * site.draw(-0.5, 0.5)
        build(site.at(x, y, 0, yaw).at(0, -0.4), site.draw(least, most))
    props.clutter(site, width, depth, density=0.2)


def add_variant_room(site: Site, design: int, changed: float) -> None:
    """A hotel room. All of one design are the same, but for a share of moved or other pieces."""
    plan = Site(np.random.default_rng(design), [])
    width, depth, height = plan.draw(3.6, 6), plan.draw(3.2, 5), plan.draw(2.4, 3)
    pieces, _ = plan.pick(tuple(_STYLES.values()))
    _add_slabs(site, width, depth, height)
    for side in range(4):
        length, distance = (width, depth / 2) if side % 2 == 0 else (depth, width / 2)
        wall = site.at(0, 0, 0, side * math.pi / 2).at(0, -distance)
        fittings = np.random.default_rng([design, side, site.chance(changed)])
        _add_wall(replace(wall, rng=fittings), length, height)
        x = plan.draw(0, 0.5) - length / 2
        while x < length / 2 - 1:
            number = plan.count(0, len(pieces) - 1)
            span, spot = plan.draw(*pieces[number][1:]), wall.at(x, 0.05)
            x += span + plan.draw(0.1, 0.6)
            if site.chance(changed):
                number = site.pick((number, site.count(0, len(pieces) - 1)))
                shift = site.pick((-1, 1)) * site.draw(0.2, 0.6)
                spot = spot.at(shift, site.draw(0, 0.4), 0, site.draw(-0.4, 0.4))
            maker = np.random.default_rng([design, number])
            pieces[number][0](replace(spot.at(span / 2, 0), rng=maker), span)


def _add_slabs(site: Site, width: float, depth: float, height: float) -> None:
    for base in (-_WALL, height):
        size = width + 2 * _WALL, depth + 2 * _WALL, _WALL
        site.add(BOX, (0, 0, base), size, bump=0.002, wavelength=1.5)


def furnish(site: Site, width: float, depth: float, share: float) -> None:
    """Furniture along about `share` of the walls of a room that is centred on the site."""
    along_walls, _ = site.pick(tuple(_STYLES.values()))
    for side in range(4):
        length, distance = (width, depth / 2) if side % 2 == 0 else (depth, width / 2)
        if site.chance(share):
            _line_wall(site.at(0, 0, 0, side * math.pi / 2).at(0, -distance), length, along_walls)


def _add_wall(site: Site, length: float, height: float) -> None:
    """A wall with a door or a window, and things that hang on it."""
    door = site.chance(0.45)
    span = site.draw(0.75, 1.0) if door else site.draw(0.7, min(2.2, length / 2))
    middle = (length - span - 0.3) * site.draw(-0.5, 0.5)
    sill, lintel = 0.0 if door else site.draw(0.6, 1.1), min(site.draw(1.95, 2.2), height - 0.1)
    left, right, end = middle - span / 2, middle + span / 2, length / 2 + _WALL
    for first, last in ((-end, left), (right, end)):
        site.box(((first + last) / 2, -_WALL / 2, 0), (last - first, _WALL, height))
        site.box(((first + last) / 2, 0, 0), (last - first, 0.03, 0.1))
    opening = site.at(middle, 0)
    opening.box((0, -_WALL / 2, lintel), (span, _WALL, height - lintel))
    if site.chance(0.7):  # Otherwise glass or an open door, which return nothing.
        opening.box((0, -site.draw(0.05, _WALL), 0), (span, 0.03, lintel))
    elif door:
        opening.at(-span / 2, 0, 0, site.draw(0.4, 2)).box((span / 2, 0, 0), (span, 0.04, lintel))
    for side in (-1, 1):
        opening.box((side * span / 2, 0, sill), (0.08, 0.05, lintel - sill))
    if not door:
        opening.box((0, -_WALL / 2, 0), (span, _WALL, sill))
        opening.box((0, -0.04, sill), (span + 0.1, 0.26, 0.04))
        if site.chance(0.5):
            hem, cover = site.draw(0.05, sill), span * site.draw(0.3, 0.9)
            furniture.curtain(opening.at(span * site.draw(-0.4, 0.4), 0, hem), cover, 2.3 - hem)
    for _ in range(site.count(0, 3)):
        size = site.draw(0.25, 1.2), site.pick((0.04, 0.06, 0.1, 0.3)), site.draw(0.2, 0.8)
        site.box((length * site.draw(-0.4, 0.4), 0, site.draw(0.9, 1.6)), size)
    if site.chance(0.35):
        pillar = site.draw(0.25, 1.0), site.draw(0.2, 0.9), height
        site.box((length * site.draw(-0.5, 0.5), 0, 0), pillar)


def _line_wall(site: Site, length: float, pieces: tuple[Piece, ...]) -> None:
    x = site.draw(0, 0.7) - length / 2
    for _ in range(round(2 * length)):
        build, least, most = site.pick(pieces)
        width = site.draw(least, most)
        if x + width < length / 2 - 0.3:
            yaw = site.draw(-0.3, 0.3) if site.chance(0.2) else 0.0
            build(site.at(x + width / 2, site.draw(0.01, 0.12), 0, yaw), width)
            x += width + site.pick((0.02, 0.1, 0.6)) * site.draw(0.5, 1.5)
