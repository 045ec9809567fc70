"""Random scenes, and sequences of overlapping views of them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal

import numpy as np

from regpipe.datasets.simulator.objects import add_object
from regpipe.datasets.simulator.rooms import add_room
from regpipe.datasets.simulator.sensors import (
    Sensor,
    View,
    depth_camera,
    look_at,
    scan,
    scan_sweep,
    spinning_lidar,
)
from regpipe.datasets.simulator.solids import Scene, Site, build_scene, rotations_from_angles
from regpipe.datasets.simulator.streets import add_street
from regpipe.geometry.transforms import random_rotation, rigid, transform_points

Kind = Literal["room", "street", "object"]

# Columns and rows by the number of frames, so that every sweep costs about the same.
_RESOLUTIONS = {1: (256, 192), 2: (192, 144), 3: (168, 128), 4: (144, 112), 5: (136, 96)}
_PROBE = replace(depth_camera(16, 16), near=0.0)
_CELL = 0.1  # Metres. Points in one cell count as overlapping.


def simulate(kind: Kind, seed: int, views: int = 2) -> list[View]:
    """Views of one random scene, each of which overlaps the one before it."""
    scene = random_scene(kind, seed)
    walk = {"room": room_views, "street": _street_views, "object": _object_views}[kind]
    return list(islice(walk(scene, Site(np.random.default_rng([seed, 1]), [])), views))


def random_scene(kind: Kind, seed: int) -> Scene:
    """The scene that `simulate` scans. It is centred on the origin, with any floor at z = 0."""
    site = Site(np.random.default_rng([seed, 0]), [])
    if kind == "room":
        add_room(site, site.draw(3.6, 7), site.draw(3.2, 5.5), site.draw(2.4, 3))
    elif kind == "street":
        add_street(site)
    elif kind == "object":
        add_object(site)
    else:
        raise ValueError(f"Unknown kind of scene {kind!r}: choose room, street or object.")
    return build_scene(site.solids, seed)


def room_views(scene: Scene, site: Site) -> Iterator[View]:
    """Sweeps of a hand-held camera, without end. The scene's first solid must be its floor."""
    errors = {
        "noise": site.draw(0.001, 0.003),
        "noise_growth": site.draw(0.0002, 0.0008),
        "distortion": site.draw(0.0005, 0.003),
        "grazing": site.draw(0.12, 0.28),
    }
    previous = None
    while True:
        poses = _choose_sweep(scene, site, previous)
        columns, rows = _RESOLUTIONS[len(poses)]
        camera = depth_camera(columns, rows, holes=site.count(0, 7), **errors)
        previous = scan_sweep(scene, camera, poses, site.count(0, 2**31), voxel=0.015)
        yield previous


def _choose_sweep(scene: Scene, site: Site, previous: View | None) -> list[np.ndarray]:
    """Try sweeps with a few rays each, until one sees enough furniture and overlaps as wanted."""
    limits = scene.halves[0, :2] - 0.55  # The first solid is the floor.
    if previous is None:
        targets = scene.centres[(scene.centres[:, 2] > 0.2) & (scene.centres[:, 2] < 1.4)]
    else:
        targets = transform_points(previous.pose, previous.points[::3])
        seen = np.unique(_cells(targets))
    wanted = site.draw(0.35, 0.75)
    tries: list[tuple[float, list[np.ndarray]]] = []
    while len(tries) < 25:
        eyes = site.rng.uniform([*-limits, 1.1], [*limits, 1.8], (32, 3))
        aims = targets[site.rng.integers(len(targets), size=32)] + site.rng.normal(0, 0.2, (32, 3))
        ranges = np.linalg.norm(aims - eyes, axis=1)
        dips = (eyes - aims)[:, 2] / ranges
        fits = (ranges > 1.5) & (ranges < 3.2) & (dips > 0.15) & (dips < 0.65)
        if previous is not None:
            fits &= np.linalg.norm(eyes - previous.pose[:3, 3], axis=1) > 0.4
            fits &= (aims - eyes) @ previous.pose[:3, 0] < ranges * math.cos(math.radians(12))
        best = np.argmax(fits)
        poses = _sweep(site, look_at(eyes[best], aims[best], site.draw(-0.15, 0.15)))
        ends = poses[:: max(1, len(poses) - 1)]
        probe = scan_sweep(scene, _PROBE, ends)
        areas = np.sum(probe.points**2, axis=1)  # A ray covers more surface further away.
        points = transform_points(probe.pose, probe.points)
        fault = 1.0
        if len(points) > 100:
            inside = np.all(np.abs(points[:, :2]) < limits + 0.25, axis=1) & (points[:, 2] > 0.05)
            fault = max(0, 0.3 - np.average(inside, weights=areas))
            fault += max(0, 1 - np.mean(areas) / 4.5)  # Too close to see much.
            fault += 2 * np.mean(areas < 0.5)  # Something is in the way.
            fault += max(0, 0.8 - len(points) / (len(ends) * _PROBE.rows * _PROBE.columns))
            if previous is not None:
                overlap = np.average(np.isin(_cells(points), seen), weights=areas)
                fault += 2 * max(0, abs(overlap - wanted) - 0.1)
        tries.append((fault + 0.2 * (not fits[best]), poses))
        if tries[-1][0] < 0.004 * len(tries):
            break
    return min(tries, key=lambda attempt: attempt[0])[1]


def _cells(points: np.ndarray) -> np.ndarray:
    # Shifted so that the floor does not lie between two layers of cells.
    return np.floor(points / _CELL + 0.5).astype(np.int64) @ np.array([1, 1 << 20, 1 << 40])


def _sweep(site: Site, middle: np.ndarray) -> list[np.ndarray]:
    """Poses of a hand that turns and drifts through `middle`."""
    frames = site.pick((1, 2, 3, 3, 4, 5))
    steps = np.linspace(-0.5, 0.5, frames)[:, None] * (frames > 1)
    angle, heading = math.radians(site.draw(15, 32)), site.draw(0, 2 * math.pi)
    turn = angle * np.array([math.cos(heading), 0.7 * math.sin(heading), site.draw(-0.2, 0.2)])
    turns, shifts = rotations_from_angles(steps * turn), steps * site.rng.normal(0, 0.15, 3)
    return [middle @ rigid(*motion) for motion in zip(turns, shifts, strict=True)]


def _street_views(scene: Scene, site: Site) -> Iterator[View]:
    terrestrial = Sensor(512, 128, 360.0, (-35.0, 40.0), 1.0, 60.0, noise=0.005)
    sensor = site.pick((spinning_lidar(32, 1024, 0.02), spinning_lidar(64, 896, 0.02), terrestrial))
    sensor = replace(sensor, far=site.draw(60, 80), grazing=0.03, holes=3)
    x, heading, height = site.draw(-25, 0), 1, site.draw(1.5, 2)
    while True:
        angles = [site.draw(-math.pi, math.pi), site.draw(-0.03, 0.03), site.draw(-0.03, 0.03)]
        position = np.array([x, site.draw(-2, 2), height])
        pose = rigid(rotations_from_angles(np.array([angles]))[0], position)
        yield scan(scene, sensor, pose, site.count(0, 2**31))
        heading = -1 if x > 25 else 1 if x < -25 else heading
        x += heading * site.draw(2, 14.5)


def _object_views(scene: Scene, site: Site) -> Iterator[View]:
    distance = site.draw(2.2, 3.2)
    half = math.degrees(math.atan(0.42 / distance))
    noise, grazing = site.draw(0.0003, 0.002), site.draw(0.15, 0.35)
    sensor = Sensor(272, 272, 2 * half, (-half, half), 0.1, 5.0, noise, grazing=grazing)
    rotation = random_rotation(site.rng)
    while True:
        # Off centre, so that the frame crops the object and close directions still differ.
        side = site.draw(0, 2 * math.pi)
        position = rotation @ [-distance, 0.2 * math.cos(side), 0.2 * math.sin(side)]
        yield scan(scene, sensor, rigid(rotation, position), site.count(0, 2**31))
        angles = [[0, 0, site.draw(0, 2 * math.pi)], [math.radians(site.draw(20, 60)), 0, 0]]
        roll, turn = rotations_from_angles(np.array(angles))
        rotation = rotation @ roll @ turn
