"""Cases of one object, which is about one unit long."""

import math
from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator.blobs import random_blob
from regpipe.datasets.simulator.cases import checks
from regpipe.datasets.simulator.cases.case import Draft, in_world
from regpipe.datasets.simulator.close_range import (
    Flaws,
    camera_flaws,
    depth_view,
    eye_above,
    filtered,
    scanner_flaws,
)
from regpipe.datasets.simulator.parts import block, cut_out, random_part, rod, symmetric_part
from regpipe.datasets.simulator.solids import Site
from regpipe.datasets.simulator.surfels import Shape, carved
from regpipe.datasets.simulator.tabletops import random_shape
from regpipe.geometry.transforms import random_rotation, rigid

TOLERANCE = 0.025
MARGIN = 0.02  # A point this far off is well above a scanner's noise and a model's spacing.
TELLING = 0.03  # The share of a view that a wrong pose must leave off the model.
_TELLING_POINTS = 6  # As many of the probed points.
_SMALL_FEATURE = 0.006  # The share of a view that a small feature must fill.


def model(site: Site, shape: Shape, size: float = 1.0) -> np.ndarray:
    return shape(size * site.draw(0.005, 0.01), site.rng).points


def _view(site: Site, shape: Shape, eye: np.ndarray | None = None, size: float = 1.0) -> np.ndarray:
    eye = eye_above(site, site.draw(1.8, 4)) if eye is None else eye
    flaws = scanner_flaws(site)
    flaws = replace(flaws, noise=size * flaws.noise, holes=flaws.holes if size == 1 else 0)
    return in_world(depth_view(shape, size * site.draw(0.0035, 0.0065), eye, flaws, site.rng))


def _cut_off(site: Site, points: np.ndarray, least: float) -> np.ndarray:
    """Half of the time, only a share of the points from `least` up, on one side of a plane."""
    along = points @ site.rng.normal(size=3)
    return points[along <= np.quantile(along, site.pick((1, site.draw(least, 1))))]


def part(site: Site) -> Draft | None:
    """The view has no mirror image on the part either, so it can be mirrored for another case."""
    shape = carved(random_part(site))
    turn = random_rotation(site.rng) if site.chance(0.3) else np.eye(3)
    seen = _cut_off(site, _view(site, shape, turn @ eye_above(site, site.draw(1.8, 4))), 0.5)
    whole, rivals = model(site, shape), np.concatenate([checks.SYMMETRIES, checks.MIRRORINGS])
    if checks.least_misfit(seen, whole, rivals, MARGIN) < TELLING:
        return None
    return Draft(seen, whole, TOLERANCE, metres=False) if checks.locks(seen, whole, 0.012) else None


def noisy_part(site: Site) -> Draft | None:
    return _by_camera(site, carved(random_part(site)), camera_flaws(site), 1.0)


def flat_part(site: Site) -> Draft | None:
    """Seen from about straight above, so that little but its outline holds the pose."""
    flaws = camera_flaws(site) if site.chance(0.7) else scanner_flaws(site)
    return _by_camera(site, carved(cut_out(site)), flaws, site.draw(0.1, 0.6))


def _by_camera(site: Site, shape: Shape, flaws: Flaws, slant: float) -> Draft | None:
    eye = eye_above(site, site.draw(2.5, 6)) * (slant, slant, 1)
    error, flaws = math.hypot(flaws.noise, flaws.distortion), filtered(site, flaws)
    whole, margin = model(site, shape), max(MARGIN, 2.5 * error)
    count = round(site.draw_scale(500, 10_000))
    seen = in_world(depth_view(shape, 0.006, eye, flaws, site.rng))[:count]
    clean = in_world(depth_view(shape, 0.012, eye, Flaws(), site.rng))
    clean = clean[checks.near(clean, seen, margin)]
    if checks.least_misfit(clean, whole, checks.SYMMETRIES, margin) < 2 * TELLING:
        return None
    return Draft(seen, whole, TOLERANCE + 2 * error, metres=False, fewest_points=500)


def symmetric(site: Site) -> Draft | None:
    steps, order = symmetric_part(site)
    shape = carved(steps)
    seen, whole = _view(site, shape), model(site, shape)
    if checks.least_misfit(seen, whole, checks.turns(2 * order)[1::2], MARGIN) < _SMALL_FEATURE:
        return None
    motions = [rigid(turn, np.zeros(3)) for turn in checks.turns(order)]
    return Draft(seen, whole, TOLERANCE, motions, metres=False)


def near_symmetric(site: Site) -> Draft | None:
    steps, order = symmetric_part(site)
    size = steps[0].solid.size
    width, height = site.draw(0.05, 0.12), site.draw(0.04, 0.1)
    x, y = site.rng.uniform(0.12, 0.32, 2) * size[:2]
    shape = carved([*steps, rod((x, y, (size[2] + height) / 2), width, height)])
    seen, whole = _view(site, shape), model(site, shape)
    if checks.least_misfit(seen, whole, checks.turns(order)[1:], MARGIN) < _SMALL_FEATURE:
        return None
    return Draft(seen, whole, TOLERANCE, metres=False)


def probe_points(site: Site) -> Draft | None:
    shape = random_shape(site)
    points, normals = shape(0.015, site.rng)
    reachable = points[normals[:, 2] > site.pick((-2, -0.3))]  # Perhaps not the underside.
    probed = site.rng.permutation(reachable)[: round(site.draw_scale(100, 800))]
    probed = probed + site.rng.normal(0, site.draw_scale(0.0001, 0.003), probed.shape)
    whole = model(site, shape, 0.8)
    needed = max(TELLING, _TELLING_POINTS / len(probed))
    if checks.least_misfit(probed, whole, checks.SYMMETRIES, MARGIN) < needed:
        return None
    return Draft(probed, whole, TOLERANCE, metres=False, fewest_points=100)


def smooth_shape(site: Site) -> Draft | None:
    shape, heading = random_blob(site), site.draw(0, 2 * math.pi)
    first = _cut_off(site, _view(site, shape, eye_above(site, 3, heading)), 0.5)
    if site.chance(0.5):
        second = model(site, shape)
    else:
        second = _view(site, shape, eye_above(site, 3, heading + site.draw(0.5, 2.5)))
    return (
        Draft(first, second, TOLERANCE, metres=False)
        if checks.locks(first, second, 0.012)
        else None
    )


def plank(site: Site) -> Draft | None:
    width, thick, shared = site.draw(0.05, 0.12), site.draw(0.012, 0.04), site.draw(0.15, 0.5)
    steps, spots = [block((0, 0, 0), (1, width, thick))], []
    for number in range(site.count(3, 5)):
        size, height = width * site.draw(0.2, 0.4), site.draw(0.01, 0.025)
        # Two features lie where the scans overlap, one on each side of the middle.
        x = (-1) ** number * site.draw(0.1, 0.9) * (shared if number < 2 else 0.5)
        spot = x, width * site.draw(-0.28, 0.28), (thick + height) / 2
        steps.append(
            block(spot, (2 * size, size, height)) if number % 2 else rod(spot, size, height)
        )
        spots.append(spot)
    shape, fineness = carved(steps), math.sqrt(width)
    first = _view(site, shape, size=fineness)
    second = model(site, shape, fineness) if site.chance(0.4) else _view(site, shape, size=fineness)
    first, second = first[first[:, 0] < shared], second[second[:, 0] > -shared]
    for points in (first, second):
        raised = points[points[:, 2] > thick / 2 + 0.005]
        if not checks.near(np.array(spots[:2]), raised, 0.02).all():
            return None
    return Draft(first, second, 0.012, metres=False)
