"""Cases of open land and forests, in metres."""

from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator import forests, plans, terrain
from regpipe.datasets.simulator.cases import checks
from regpipe.datasets.simulator.cases.case import Draft, in_world
from regpipe.datasets.simulator.sensors import scan, upright
from regpipe.datasets.simulator.solids import Site, build_scene

_TOLERANCE = 0.012  # Of a scan's width.
_RAISED = 0.5  # Above the ground, and well above any noise.
_LANDMARK_CELL = 10.0  # Raised points in one such cell are one landmark.
_LANDMARK_POINTS = 12


def _landmarks(first: np.ndarray, second: np.ndarray, relief: terrain.Relief) -> int:
    """How many things that stand on the ground both scans show."""
    first, second = (
        points[points[:, 2] - relief.drape(points * (1, 1, 0))[:, 2] > _RAISED]
        for points in (first, second)
    )
    shared = first[checks.near(first, second, 1.0)]
    counts = np.unique(np.floor(shared[:, :2] / _LANDMARK_CELL), axis=0, return_counts=True)[1]
    return int(np.sum(counts >= _LANDMARK_POINTS))


def _strips(site: Site, size: float) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """The centre, size and points of two strips along x that share 15 to 90 % of their width."""
    extent = size * np.array([1, site.draw(0.4, 0.9)])
    offset = extent * (site.draw(-0.15, 0.15), site.draw(0.1, 0.85)) / 2
    return [(side * offset, extent, round(site.draw_scale(15_000, 90_000))) for side in (-1, 1)]


def town_strips(site: Site) -> Draft | None:
    size = site.draw_scale(90, 350)
    town = terrain.random_town(site, site.draw(1.2, 1.7) * size)
    relief = terrain.random_relief(site, size, site.draw_scale(0.005, 0.25))
    first, second = (
        in_world(terrain.fly_over(site, town, relief, *strip)) for strip in _strips(site, size)
    )
    return (
        Draft(first, second, _TOLERANCE * size) if _landmarks(first, second, relief) >= 8 else None
    )


def open_field(site: Site) -> Draft | None:
    size = site.draw(50, 120)
    terrain.level_ground(site, size)
    for x, y in size * site.rng.uniform(-0.3, 0.3, (site.count(3, 8), 2)):
        if site.chance(0.3):
            terrain.add_small_thing(site.at(x, y))
        elif site.chance(0.5):
            site.box((x, y, -0.1), tuple(site.rng.uniform(0.8, 3, 3)), (site.draw(0, 3), 0, 0))
        else:
            site.lump((x, y, -0.1), tuple(site.rng.uniform(0.8, 3, 3)))
    scene = build_scene(site.solids, site.count(0, 2**31))
    relief = terrain.random_relief(site, size, site.draw_scale(0.001, 0.02))
    scans = []
    if site.chance(0.5):
        for centre in size * site.rng.uniform(-0.15, 0.15, (2, 2)):
            view = terrain.fly_over(
                site, scene, relief, centre, np.full(2, size), site.count(40_000, 95_000)
            )
            scans.append(in_world(view))
    else:
        sensor = replace(
            plans.tripod_scanner(site, size / 2), columns=1024, elevation=(-25.0, 12.0)
        )
        for x, y in size * site.rng.uniform(-0.12, 0.12, (2, 2)):
            pose = upright(site, (x, y, site.draw(1.6, 3)))
            scans.append(relief.drape(in_world(scan(scene, sensor, pose, site.count(0, 2**31)))))
    first, second = scans
    return (
        Draft(first, second, 0.6 * _TOLERANCE * size)
        if _landmarks(first, second, relief) >= 3
        else None
    )


def forest_from_air(site: Site) -> Draft | None:
    size = site.draw_scale(45, 180)
    forest = forests.random_forest(site, 1.7 * size)
    first, second = (
        in_world(forests.scan_from_air(site, forest, *strip)) for strip in _strips(site, size)
    )
    enough = _landmarks(first, second, forest.relief) >= 6
    return Draft(first, second, max(1.0, _TOLERANCE * size)) if enough else None


def forest_ground_to_air(site: Site) -> Draft | None:
    radius = site.draw(11, 28)
    size = 2 * radius * site.draw(1, 2.2)
    forest = forests.random_forest(site, 1.1 * size)
    centre = (size / 2 - radius) * site.rng.uniform(-1, 1, 2)
    below = forests.scan_from_ground(site, forest, centre, radius, site.count(30_000, 95_000))
    count = min(round(size**2 * site.draw_scale(5, 50)), 100_000)
    above = forests.scan_from_air(site, forest, np.zeros(2), np.full(2, size), count)
    first, second = in_world(below), in_world(above)
    return Draft(first, second, 1.0) if _landmarks(first, second, forest.relief) >= 4 else None
