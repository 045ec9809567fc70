"""Cases of structures that repeat or slide along x, in metres."""

import math
from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator import repeats
from regpipe.datasets.simulator.cases import checks
from regpipe.datasets.simulator.cases.case import Draft, in_world
from regpipe.datasets.simulator.plans import tripod_scanner
from regpipe.datasets.simulator.sensors import scan, upright
from regpipe.datasets.simulator.solids import CYLINDER, Site, build_scene
from regpipe.datasets.simulator.surfels import Step, carved
from regpipe.geometry.transforms import rigid

_TOLERANCE = 0.3  # Of a period.
_LEAST_SHARED = 0.05  # Of a scan, for a period to be within reach.
_LANDMARK_POINTS = 40
_CLEAR_OF_FLOOR = 0.3


def _two_scans(site: Site, way: np.ndarray, far: float, height: float) -> list[np.ndarray]:
    """From two stations along `way`. Some end at a plane across it, as if cut from a survey."""
    scene, scans = build_scene(site.solids), []
    for side in (-1, 1):
        x = side * far * site.draw(0.03, 0.4)
        eye = x * way / way[0] + (0, site.draw(-0.25, 0.25), height * site.draw(0.85, 1.15))
        sensor = replace(tripod_scanner(site, far), elevation=(-75.0, 60.0))
        points = in_world(scan(scene, sensor, upright(site, eye), site.count(0, 2**31)))
        if site.chance(0.5):
            points = checks.cells(points, far * site.draw(0.003, 0.007))
        scans.append(points[np.abs(points[:, 0] - x) < far * site.pick((1, site.draw(0.6, 0.9)))])
    return scans


def _repeated(site: Site, build: repeats.Repeat, far: float) -> Draft:
    period = build(site, 2 * far)
    first, second = _two_scans(site, period, far, 1.3)
    cell, most = far / 30, math.ceil(3 * far / period[0])
    spread, counts = checks.cells(first, cell), np.array(sorted(range(-most, most + 1), key=abs))
    shifts = np.outer(counts, period)
    moved = (spread[::4] + shifts[:, None]).reshape(-1, 3)
    shares = checks.near(moved, checks.cells(second, cell), cell).reshape(len(shifts), -1).mean(1)
    motions = [
        rigid(np.eye(3), shift) for shift in shifts[(shares > _LEAST_SHARED) | (counts == 0)]
    ]
    return Draft(first, second, _TOLERANCE * min(period[0], 1), motions)


def stairs(site: Site) -> Draft:
    return _repeated(site, repeats.add_stairs, site.draw(2, 4.5))


def colonnade(site: Site) -> Draft:
    return _repeated(site, repeats.add_colonnade, site.draw(10, 24))


def repeat_with_landmark(site: Site) -> Draft | None:
    build, far = (
        site.pick((repeats.add_track, repeats.add_tunnel, repeats.add_colonnade)),
        site.draw(8, 20),
    )
    period = build(site, 2 * far)
    bare = len(site.solids)
    beside = site.draw(2, 2.8) if build is repeats.add_track else site.draw(0.9, 1.3)
    spot = site.at(far * site.draw(-0.3, 0.3), site.pick((-1, 1)) * beside)
    if site.chance(0.5):
        height = site.draw(3, 7) if build is repeats.add_track else site.draw(1.8, 2.6)
        spot.post((0, 0, -0.4), site.draw(0.15, 0.35), height + 0.4)
        spot.box((0, 0, height - 0.4), (0.15, site.draw(0.5, 1), 0.4))
    else:
        height = site.draw(1.2, 2)
        spot.box((0, 0, -0.4), (site.draw(0.4, 0.9), site.draw(0.3, 0.7), height + 0.4))
    first, second = _two_scans(site, period, far, 1.6)
    landmark = carved([Step(solid) for solid in site.solids[bare:]])(0.02, site.rng).points
    landmark = landmark[landmark[:, 2] > _CLEAR_OF_FLOOR]
    marks = [points[checks.near(points, landmark, 0.04)] for points in (first, second)]
    if min(checks.near(a, b, 0.1).sum() for a, b in (marks, marks[::-1])) < _LANDMARK_POINTS:
        return None
    return Draft(first, second, _TOLERANCE * min(period[0], 1))


def slide(site: Site) -> Draft:
    """A plane, a corridor or a pipe."""
    far, kind = site.draw(4, 15), site.pick(("plane", "corridor", "pipe"))
    length, width, height = 4 * far, site.draw(1.2, 4), site.draw(2.3, 4)
    if kind == "pipe":
        site.add(
            CYLINDER, (0, 0, -width / 2 - length / 2), (width, width, length), (0, math.pi / 2, 0)
        )
    else:
        site.box((0, 0, -1), (length, length, 1))
    if kind == "corridor":
        site.box((0, 0, height), (length, width, 1))
        site.box((0, width / 2, site.draw(0, 2)), (length, site.draw(0.1, 0.5), 0.3))
        for side in (-1, 1):
            site.box((0, side * (width + 1) / 2, 0), (length, 1, height))
    first, second = _two_scans(site, np.array([1.0, 0, 0]), far, 1.3)
    return Draft(first, second, 0.02 * far)
