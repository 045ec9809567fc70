"""Land with buildings, and strips of it scanned from the air, in metres."""

import math
from typing import NamedTuple

import numpy as np

from regpipe.datasets.simulator.sensors import Sensor, View, look_at, scan
from regpipe.datasets.simulator.solids import BOX, ROUNDED_BOX, Scene, Site, build_scene
from regpipe.geometry.transforms import rigid, transform_points

_ALTITUDE = 1000.0
_WAVES = 14


class Relief(NamedTuple):
    """The ground's height, as a sum of waves whose slopes are all alike."""

    vectors: np.ndarray  # (W, 2)
    phases: np.ndarray  # (W,)
    heights: np.ndarray  # (W,)

    def drape(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) points, each lifted by the ground beneath it."""
        angles = (points[:, :2] @ self.vectors.T + self.phases).astype(np.float32)
        return points + np.outer(np.sin(angles) @ self.heights, (0, 0, 1))


def random_relief(site: Site, size: float, slope: float) -> Relief:
    """Hills up to twice `size` long, with an RMS slope of `slope`."""
    numbers = 2 * np.pi / np.geomspace(size / 14, 2 * size, _WAVES)
    headings, phases = site.rng.uniform(0, 2 * np.pi, (2, _WAVES))
    vectors = numbers[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
    return Relief(vectors, phases, slope * math.sqrt(2 / _WAVES) / numbers)


def from_above(points: np.ndarray) -> View:
    """World points as a view whose origin is high above them, where an aircraft would be."""
    pose = rigid(np.eye(3), np.array([0, 0, _ALTITUDE]))
    return View(points - pose[:3, 3], pose)


def level_ground(site: Site, size: float) -> None:
    site.box((0, 0, -1), (4 * size, 4 * size, 1))


def random_town(site: Site, size: float) -> Scene:
    """A square of houses, sheds, trees and cars on level ground, centred on the origin."""
    level_ground(site, size)
    plot, built = site.draw(18, 30), site.draw(0.25, 0.85)
    scatter = site.pick((0.05, 0.3, math.pi))
    for x in np.arange(-size / 2, size / 2, plot):
        for y in np.arange(-size / 2, size / 2, plot):
            spot = site.at(x + plot * site.draw(0.25, 0.75), y + plot * site.draw(0.25, 0.75))
            spot = spot.at(0, 0, 0, site.count(0, 1) * math.pi / 2 + site.draw(0, scatter))
            if site.chance(built):
                _house(spot, plot)
            for _ in range(site.count(0, 3)):
                add_small_thing(spot.at(*site.rng.uniform(-0.6, 0.6, 2) * plot))
    return build_scene(site.solids, site.count(0, 2**31))


def _house(site: Site, plot: float) -> None:
    pitched, height = site.chance(0.6), site.draw_scale(3, 14)
    for wing in range(site.count(1, 3)):
        length, width = plot * site.draw(0.3, 0.75), site.draw(5, 11)
        x, y = site.rng.uniform(-4, 4, 2) * (wing > 0)
        part = site.at(x, y, 0, wing * math.pi / 2)
        part.box((0, 0, 0), (length, width, height))
        if pitched:
            side = width / math.sqrt(2)
            part.box((0, 0, height - side / 2), (length, side, side), (0, 0, math.pi / 4))
        part.box((site.draw(-2, 2), site.draw(-2, 2), height), tuple(site.rng.uniform(0.8, 3, 3)))
        height *= site.draw(0.6, 1)


def add_small_thing(site: Site) -> None:
    """A tree, a car, a hedge or a shed."""
    site, choice = site.at(0, 0, 0, site.draw(0, math.pi)), site.count(0, 4)
    if choice <= 1:
        crown = site.draw(3, 10)
        site.lump((0, 0, site.draw(0, 5)), (crown, crown, crown * site.draw(0.8, 1.5)), 0.09)
    elif choice == 2:
        site.add(ROUNDED_BOX, (0, 0, 0), (site.draw(4, 7), 1.9, site.draw(1.4, 2.6)), rounding=0.5)
    elif choice == 3:
        size = site.draw(5, 18), site.draw(0.8, 2), site.draw(1, 2.5)
        site.add(BOX, (0, 0, 0), size, bump=0.15, wavelength=1.5)
    else:
        site.box((0, 0, 0), (site.draw(2, 6), site.draw(2, 4), site.draw(2, 3)))


def fly_over(
    site: Site, scene: Scene, relief: Relief, centre: np.ndarray, size: np.ndarray, count: int
) -> View:
    """About `count` returns from a rectangle, seen up to 20 degrees off the vertical."""
    lean = site.pick((-1, 1)) * site.draw(0.02, 0.36)
    eye = np.array([centre[0], centre[1] + lean * _ALTITUDE, _ALTITUDE])
    columns = round(math.sqrt(count * size[0] / size[1] * site.draw_scale(0.5, 2)))
    wide, high = np.degrees(
        np.arctan(size / 2 / _ALTITUDE / math.hypot(1, lean) ** np.array([1, 2]))
    )
    noise = site.draw_scale(0.015, 0.12)
    sensor = Sensor(columns, count // columns, 2 * wide, (-high, high), 1.0, 2 * _ALTITUDE, noise)
    view = scan(scene, sensor, look_at(eye, (centre[0], centre[1], 0)), site.count(0, 2**31))
    return from_above(relief.drape(transform_points(view.pose, view.points)))
