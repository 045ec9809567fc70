"""Cases of objects, each about one unit long, on a table or a floor."""

import math

import numpy as np

from regpipe.datasets.simulator.cases import checks
from regpipe.datasets.simulator.cases.case import Draft, in_world
from regpipe.datasets.simulator.cases.objects import MARGIN, TELLING, TOLERANCE, model
from regpipe.datasets.simulator.close_range import (
    Flaws,
    camera_flaws,
    depth_view,
    eye_above,
    filtered,
    scanner_flaws,
)
from regpipe.datasets.simulator.solids import Site
from regpipe.datasets.simulator.surfels import Shape
from regpipe.datasets.simulator.tabletops import Placed, lay_out, random_shape, tabletop
from regpipe.geometry.transforms import invert, rigid, transform_points

_CELL = 0.025
_LEAST_SEEN = 0.12  # The share of an object's surface that a scene must show.
_STATIC_MAJORITY = 2.5  # Cells of the things that stayed, for each cell of the one that moved.


def _view(site: Site, scene: Shape, spacing: float, eye: np.ndarray) -> np.ndarray:
    return in_world(depth_view(scene, spacing, eye, scanner_flaws(site), site.rng))


def _two_eyes(site: Site, distance: float) -> list[np.ndarray]:
    heading = site.draw(0, 2 * math.pi)
    return [eye_above(site, distance, heading + turn) for turn in (0, site.draw(0.3, 2))]


def _above_table(points: np.ndarray) -> np.ndarray:
    return points[points[:, 2] > _CELL]


def _recognisable(thing: Placed, whole: np.ndarray, scene: np.ndarray) -> bool:
    """Whether the scene shows enough of a thing to tell its pose. `whole` is in its own frame."""
    local = transform_points(invert(thing.pose), _above_table(scene))
    seen = local[checks.near(local, whole, MARGIN)]
    return (
        checks.near(whole[::8], seen, MARGIN).mean() > _LEAST_SEEN
        and checks.least_misfit(seen, whole, checks.SYMMETRIES, MARGIN) > 2 * TELLING
    )


def _model_in_scene(
    site: Site, copies: int, others: int, flaws: Flaws | None = None
) -> Draft | None:
    shape, pitch = random_shape(site), site.draw(0.8 if copies == 1 else 1.05, 1.2)
    things = lay_out(site, [shape] * copies + [random_shape(site) for _ in range(others)], pitch)
    width = pitch * math.ceil(math.sqrt(len(things))) * site.draw(1.1, 1.5) * site.chance(0.85)
    eye = eye_above(site, site.draw(5, 8)) * (1, 1, site.draw(0.5, 1))  # Low, so that things hide.
    width *= site.pick((1, 1, site.draw(1.2, 2.5))) if flaws else 1  # A camera sees far around.
    table, spacing = tabletop(things, width, width, 1.5), site.draw(0.008, 0.014)
    scene = _view(site, table, spacing, eye)
    whole = model(site, shape)
    if not all(_recognisable(thing, whole, scene) for thing in things[:copies]):
        return None
    if flaws:
        scene = in_world(depth_view(table, spacing, eye, flaws, site.rng))
    error = 2 * math.hypot(flaws.noise, flaws.distortion) if flaws else 0
    return Draft(
        whole, scene, 1.5 * TOLERANCE + error, [pose for _, pose in things[:copies]], metres=False
    )


def clutter(site: Site) -> Draft | None:
    return _model_in_scene(site, 1, site.count(2, 8))


def noisy_clutter(site: Site) -> Draft | None:
    return _model_in_scene(site, 1, site.count(3, 8), filtered(site, camera_flaws(site, 0.03)))


def copies(site: Site) -> Draft | None:
    return _model_in_scene(site, site.count(2, 4), site.count(0, 2))


def object_on_floor(site: Site) -> Draft | None:
    (thing,), radius = lay_out(site, [random_shape(site)]), site.draw(1.8, 4.5)
    spacing, whole, scans = site.draw(0.009, 0.016), model(site, thing.shape), []
    coarser = max(1, radius / spacing / site.draw(90, 150))
    for eye in _two_eyes(site, 3 * radius):
        points = _view(site, tabletop([thing], 2.8 * radius, 2.8 * radius, coarser), spacing, eye)
        # Each scan has an outline of its own, so that the floor says nothing of the pose.
        centre = radius * site.rng.uniform(-0.35, 0.35, 2)
        scans.append(points[np.linalg.norm(points[:, :2] - centre, axis=1) < radius])
    first, second = map(_above_table, scans)
    shared = first[checks.near(first, second, _CELL)]
    if not (checks.locks(first, second, _CELL) and _recognisable(thing, whole, shared)):
        return None
    return Draft(scans[0], scans[1], TOLERANCE * (1 + radius), metres=False)


def moved_object(site: Site) -> Draft | None:
    count = site.count(4, 7)
    *static, before = lay_out(site, [random_shape(site) for _ in range(count)], 1.25)
    heading, middle = site.draw(0, 2 * math.pi), before.pose[:3, 3] * (1, 1, 0)
    turn = checks.turns(36)[site.pick((0, site.count(2, 34)))]
    shift = site.draw(0.2, 0.5) * np.array([math.cos(heading), math.sin(heading), 0])
    after = Placed(before.shape, rigid(turn, middle + shift - turn @ middle) @ before.pose)
    width, depth = 1.25 * math.ceil(math.sqrt(count)) * site.rng.uniform(1.05, 1.4, 2)
    spacing = site.draw(0.011, 0.018)
    first, second = (
        _view(site, tabletop([*static, thing], width, depth, 1.3), spacing, eye)
        for thing, eye in zip((before, after), _two_eyes(site, site.draw(6, 9)), strict=True)
    )
    raised = checks.cells(_above_table(first), _CELL)
    mover = checks.near(raised, before.shape(0.015, site.rng).moved(before.pose).points, _CELL)
    stayed = checks.near(raised[~mover], second, _CELL)
    if not 0 < _STATIC_MAJORITY * mover.sum() < stayed.sum():
        return None
    return Draft(first, second, 2 * TOLERANCE, metres=False)
