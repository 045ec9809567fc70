"""A storey of a building, in metres: as it was drawn, and as it stands with furniture in it."""

import math
from typing import NamedTuple

import numpy as np

from regpipe.datasets.simulator.rooms import furnish
from regpipe.datasets.simulator.sensors import Sensor, View, scan, upright
from regpipe.datasets.simulator.solids import BOX, CYLINDER, Scene, Site, build_scene
from regpipe.datasets.simulator.surfels import Shape, Step, carved

_LONGEST_ROOM = 8.5
_DOOR_HEIGHT = 2.05
_STATION_TRIES = 6


class Storey(NamedTuple):
    plan: Shape  # Walls and columns, and in some plans the slabs.
    built: Scene
    rooms: np.ndarray  # (R, 4): centre and size


def random_storey(site: Site, width: float, depth: float) -> Storey:
    height, thick = site.draw(2.5, 3.6), site.draw(0.1, 0.3)
    structure = Site(site.rng, [])
    for side in range(4):
        length, distance = (width, depth / 2) if side % 2 == 0 else (depth, width / 2)
        wall = structure.at(0, 0, 0, side * math.pi / 2).at(0, -distance)
        _add_wall(wall, length + thick, thick, height, sill=site.draw(0.7, 1.1))
    rooms = np.array(_divide(structure, np.zeros(2), np.array([width, depth]), thick, height))
    for x, y, *size in rooms:
        # Piers against the walls, so that no room looks the same after a half turn.
        for axis in (0, 1):
            offset = site.rng.uniform(-0.4, 0.4, 2)
            offset[axis] = site.pick((-0.5, 0.5))
            side_length = site.draw(0.6, 1.3)
            base = x + offset[0] * size[0], y + offset[1] * size[1], 0
            structure.add(site.pick((BOX, BOX, CYLINDER)), base, (side_length, side_length, height))
    walls = len(structure.solids)
    for level in (-thick, height):
        structure.box((0, 0, level), (width + thick, depth + thick, thick))
    drawn = structure.solids[: walls + site.pick((0, 1, 1, 2))]
    for x, y, across, along in rooms:
        furnish(structure.at(x, y), across - thick, along - thick, site.draw(0.2, 0.8))
    built = build_scene(structure.solids, site.count(0, 2**31))
    return Storey(carved([Step(solid) for solid in drawn]), built, rooms)


def _divide(
    site: Site, centre: np.ndarray, size: np.ndarray, thick: float, height: float
) -> list[np.ndarray]:
    """Add walls that split a rectangle into rooms, and return those."""
    axis = int(np.argmax(size))
    if size[axis] < _LONGEST_ROOM * site.draw(0.8, 1):
        return [np.concatenate([centre, size])]
    way, first = (
        np.eye(2)[axis],
        size[axis] * site.pick((site.draw(0.35, 0.46), site.draw(0.54, 0.65))),
    )
    x, y = centre + way * (first - size[axis] / 2)
    _add_wall(site.at(x, y, 0, math.pi / 2 * (1 - axis)), size[1 - axis], thick, height, sill=0)
    rooms = []
    for side, length in ((-1, first), (1, size[axis] - first)):
        spare = way * (size[axis] - length)
        rooms += _divide(site, centre + side * spare / 2, size - spare, thick, height)
    return rooms


def _add_wall(site: Site, length: float, thick: float, height: float, sill: float) -> None:
    """A wall along x with windows at uneven steps, or with doors if `sill` is 0."""
    x = -length / 2
    while True:
        pier, span = site.draw(0.5, 3.5), site.draw(0.8, 1.8)
        if x + pier + span > length / 2 - 0.3:
            site.box(((x + length / 2) / 2, 0, 0), (length / 2 - x, thick, height))
            return
        site.box((x + pier / 2, 0, 0), (pier, thick, height))
        site.box((x + pier + span / 2, 0, _DOOR_HEIGHT), (span, thick, height - _DOOR_HEIGHT))
        if sill:
            site.box((x + pier + span / 2, 0, 0), (span, thick, sill))
        x += pier + span


def tripod_scanner(site: Site, far: float = 40.0) -> Sensor:
    columns = 8 * site.count(36, 64)
    noise = site.draw_scale(0.001, 0.015)
    return Sensor(columns, 112, 360.0, (-55.0, 60.0), 0.3, far, noise, grazing=0.05, holes=2)


def scan_room(site: Site, storey: Storey, room: int, sensor: Sensor) -> View:
    """A scan from the most open of a few places in a room."""
    centre, size = storey.rooms[room, :2], storey.rooms[room, 2:]
    places = centre + size * site.rng.uniform(-0.25, 0.25, (_STATION_TRIES, 2))
    poses = [upright(site, (x, y, site.draw(1.2, 1.8))) for x, y in places]
    probe = Sensor(16, 8, 360.0, (-20.0, 20.0), 0.0, sensor.far)

    def openness(pose: np.ndarray) -> float:
        return float(
            np.linalg.norm(scan(storey.built, probe, pose).points, axis=1).clip(0, 2).sum()
        )

    return scan(storey.built, sensor, max(poses, key=openness), site.count(0, 2**31))
