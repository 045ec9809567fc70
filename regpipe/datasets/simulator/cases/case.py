"""A labelled pair of scans, and how a pair in one frame becomes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from regpipe.datasets.simulator.sensors import View
from regpipe.datasets.simulator.solids import Site
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points

Expect = Literal["aligned", "ambiguous", "unaligned"]

_MOST_POINTS = 100_000
_ATTEMPTS = 200
_UNITS_PER_METRE = (1.0, 1.0, 1.0, 1.0, 3.28084, 100.0, 1000.0)
_OBJECT_SIZES = (0.05, 500.0)  # From a small part in metres to a large one in millimetres.
_SEPARATION = 0.4  # The tolerance is at most this share of the way to another right pose.


@dataclass(frozen=True)
class Case:
    source: np.ndarray  # (N, 3)
    target: np.ndarray  # (M, 3)
    poses: list[
        np.ndarray
    ]  # Every right (4, 4) from source to target, the one that was made first.
    expect: Expect
    tolerance: float  # RMS distance over the source's points within which a pose is right.


@dataclass(frozen=True)
class Draft:
    """Two scans in the scene's frame."""

    first: np.ndarray
    second: np.ndarray
    tolerance: float  # Over the smaller scan's points.
    motions: Sequence[np.ndarray] = field(default_factory=lambda: [np.eye(4)])  # First to second.
    metres: bool = True  # Otherwise the scene is an object, and may have any size.
    fewest_points: int = 5000


# Returns None where its random scene would not deserve the label.
Builder = Callable[[Site], Draft | None]


def in_world(view: View) -> np.ndarray:
    return transform_points(view.pose, view.points)


def accepted_draft(build: Builder, rng: np.random.Generator) -> Draft:
    for _ in range(_ATTEMPTS):
        draft = build(Site(rng, []))
        if draft and min(len(draft.first), len(draft.second)) >= draft.fewest_points:
            return draft
    raise RuntimeError(f"No scene deserved its label in {_ATTEMPTS} attempts.")


def finish(draft: Draft, expect: Expect, site: Site) -> Case:
    """Choose the units and the source, and give that a random pose."""
    unit = site.pick(_UNITS_PER_METRE) if draft.metres else site.draw_scale(*_OBJECT_SIZES)
    source, target = (
        unit * points[site.rng.permutation(len(points))[:_MOST_POINTS]]
        for points in (draft.first, draft.second)
    )
    motions = [rigid(motion[:3, :3], unit * motion[:3, 3]) for motion in draft.motions]
    if site.chance(0.5):
        source, target, motions = target, source, [invert(motion) for motion in motions]
    # A small turn about a small target moves the points of a large source further.
    tolerance = unit * draft.tolerance * max(1.0, _radius(source) / _radius(target))
    for motion in motions[1:]:
        tolerance = min(tolerance, _SEPARATION * rms_distance(motions[0], motion, source[:1000]))
    start = random_pose(site.rng, 3 * _radius(source))
    poses = [motion @ invert(start) for motion in motions]
    return Case(transform_points(start, source), target, poses, expect, tolerance)


def _radius(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))
