"""Sets of three overlapping scans of one scene, for the jobs that `simulate` does not cover."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator import close_range, forests, plans, repeats, terrain
from regpipe.datasets.simulator.blobs import random_blob
from regpipe.datasets.simulator.close_range import depth_view, eye_above, whole_view
from regpipe.datasets.simulator.parts import random_part
from regpipe.datasets.simulator.sensors import Sensor, View, ring_lidar, scan, upright
from regpipe.datasets.simulator.solids import Site, build_scene
from regpipe.datasets.simulator.streets import add_street
from regpipe.datasets.simulator.surfels import Shape, carved
from regpipe.datasets.simulator.tabletops import lay_out, random_shape, tabletop
from regpipe.geometry.transforms import random_rotation


def simulate_set(kind: str, seed: int) -> list[View]:
    """Scans of one random scene. At most one is `all_sided`."""
    if kind not in _SETS:
        raise ValueError(f"Unknown kind of scene {kind!r}: choose from {', '.join(_SETS)}.")
    return _SETS[kind](Site(np.random.default_rng([seed, 2]), []))


def _model_and_views(site: Site, shape: Shape, eyes: list[np.ndarray]) -> list[View]:
    views = [whole_view(shape, site.draw(0.007, 0.011), site.rng)]
    for eye in eyes:
        cheap = site.chance(0.35)
        flaws = (
            close_range.filtered(site, close_range.camera_flaws(site, 0.015))
            if cheap
            else close_range.scanner_flaws(site)
        )
        spacing = site.draw(0.006, 0.013) if cheap else 0.005
        views.append(depth_view(shape, spacing, eye, flaws, site.rng))
    return views


def _two_eyes(site: Site, distance: float) -> list[np.ndarray]:
    heading = site.draw(0, 2 * math.pi)
    return [eye_above(site, distance, heading + turn) for turn in (0, site.draw(0.4, 1.6))]


def _part(site: Site) -> list[View]:
    turn = random_rotation(site.rng) if site.chance(0.4) else np.eye(3)
    eyes = [turn @ eye for eye in _two_eyes(site, 3)]
    return _model_and_views(site, carved(random_part(site)), eyes)


def _blob(site: Site) -> list[View]:
    return _model_and_views(site, random_blob(site), _two_eyes(site, 3))


def _clutter(site: Site) -> list[View]:
    things = lay_out(site, [random_shape(site) for _ in range(site.count(2, 6))], site.draw(0.7, 1))
    width = site.draw(2.5, 4) * site.chance(0.8)
    table, flaws = tabletop(things, width, width, 1.5), close_range.scanner_flaws(site)
    views = [depth_view(table, 0.011, eye, flaws, site.rng) for eye in _two_eyes(site, 6)]
    return [replace(whole_view(things[0].shape, 0.009, site.rng), pose=things[0].pose), *views]


def _terrain(site: Site) -> list[View]:
    size = site.draw(70, 260)
    town = terrain.random_town(site, 1.4 * size)
    relief = terrain.random_relief(site, size, site.draw_scale(0.01, 0.2))
    centres = size * site.rng.uniform(-0.2, 0.2, (3, 2))
    return [
        terrain.fly_over(site, town, relief, centre, size * site.rng.uniform(0.6, 1, 2), count)
        for centre, count in zip(centres, site.rng.integers(12_000, 45_000, 3), strict=True)
    ]


def _forest(site: Site) -> list[View]:
    size = site.draw_scale(30, 110)
    forest = forests.random_forest(site, 1.4 * size)
    centres = size * site.rng.uniform(-0.15, 0.15, (3, 2))
    return [
        forests.scan_from_ground(site, forest, centre, size * site.draw(0.3, 0.5), 60_000)
        if number and size < 60 and site.chance(0.7)
        else forests.scan_from_air(
            site, forest, centre, np.full(2, size), site.count(20_000, 60_000)
        )
        for number, centre in enumerate(centres)
    ]


def _plan(site: Site) -> list[View]:
    storey = plans.random_storey(site, site.draw(8, 16), site.draw(6, 11))
    room = site.count(0, len(storey.rooms) - 1)
    sensors = plans.tripod_scanner(site), site.pick((plans.tripod_scanner, ring_lidar))(site)
    views = [plans.scan_room(site, storey, room, sensor) for sensor in sensors]
    return [whole_view(storey.plan, 0.1, site.rng), *views]


def _repeat(site: Site) -> list[View]:
    """With boxes strewn about, so that most patches have no twin among their negatives."""
    build = site.pick(
        (repeats.add_stairs, repeats.add_colonnade, repeats.add_track, repeats.add_tunnel)
    )
    far = site.draw(2.5, 4) if build is repeats.add_stairs else site.draw(6, 12)
    period = build(site, 2 * far)
    for x in site.rng.uniform(-0.7, 0.7, site.count(3, 8)) * far:
        spot = site.at(
            x, site.pick((-1, 1)) * far * site.draw(0.1, 0.25), x * period[2] / period[0]
        )
        spot.box((0, 0, 0), tuple(far * site.rng.uniform(0.03, 0.16, 3)), (site.draw(0, 3), 0, 0))
    scene, sensor = build_scene(site.solids), plans.tripod_scanner(site, far)
    places = np.outer(far * site.rng.uniform(-0.3, 0.3, 3), period / period[0]) + np.array(
        [0, 0, 1.3]
    )
    return [scan(scene, sensor, upright(site, place), site.count(0, 2**31)) for place in places]


def _sparse_beams(site: Site) -> list[View]:
    add_street(site)
    scene = build_scene(site.solids, site.count(0, 2**31))
    dense = Sensor(640, 96, 360.0, (-30.0, 30.0), 1.0, site.draw(40, 70), noise=0.01)
    views = []
    for sensor in (dense, ring_lidar(site), ring_lidar(site)):
        place = site.draw(-5, 5), site.draw(-2, 2), site.draw(0.8, 2.2)
        pose = upright(site, place, tilt=site.pick((0.03, 0.03, 0.4)))
        views.append(scan(scene, sensor, pose, site.count(0, 2**31)))
    return views


_SETS: dict[str, Callable[[Site], list[View]]] = {
    "part": _part,
    "blob": _blob,
    "clutter": _clutter,
    "terrain": _terrain,
    "forest": _forest,
    "plan": _plan,
    "repeat": _repeat,
    "sparse-beams": _sparse_beams,
}
SET_KINDS = tuple(_SETS)
