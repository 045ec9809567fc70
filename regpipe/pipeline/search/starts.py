"""Poses from shape alone, for plain parts and sparse points, which defeat a descriptor."""

from itertools import permutations, product

import numpy as np

from regpipe.geometry.lookup import build_lookup, descend, lookup_cell
from regpipe.geometry.motion_model import about_z
from regpipe.geometry.patches import frames_about
from regpipe.geometry.shifts import best_shifts
from regpipe.geometry.surface import Surface, telling
from regpipe.geometry.transforms import (
    principal_axes,
    random_rotations,
    rigid,
    rigid_each,
    transform_points,
)
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.search.poses import SAME_POSE, distinct, moments

_COARSEST = 2.5  # voxels to a lookup's cell: a wider target has too many places to try
_HEADINGS = 72
_PROBES, _VOTES = 120, 0.15  # points that vote, and the share that a shift needs
_KEPT = 12  # poses
# Points, the tolerance of each step in voxels, and the share of the starts that go on.
_HEATS = (
    (40, np.geomspace(8, 2, 7), 0.25),
    (100, np.geomspace(2.5, 0.7, 10), 0.3),
    (300, np.geomspace(0.7, 0.3, 6), 1.0),
)
_ORDERS = [
    np.eye(3)[list(o)] * s for o in permutations(range(3)) for s in product((1, -1), repeat=3)
]
_MATCHINGS = np.array([order for order in _ORDERS if np.linalg.det(order) > 0])


def _centre_on_centre(source: Surface, target: Surface, turns: np.ndarray) -> np.ndarray:
    (own_centre, own), (centre, axes) = map(principal_axes, (source.points, target.points))
    rotations = axes.T @ np.concatenate([_MATCHINGS, turns]) @ own
    return rigid_each(rotations, centre - rotations @ own_centre)


def _face_on_face(
    source: Surface, target: Surface, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A partial view's centre is not the model's, so its middle is laid on places all over that."""
    gaps = np.linalg.norm(source.points - source.points.mean(axis=0), axis=1)
    own = rng.choice(np.argsort(gaps)[: len(gaps) // 4 + 1], count)
    other = rng.integers(len(target.points), size=count)
    first = frames_about(source.normals[own] * rng.choice([-1.0, 1.0], (count, 1)))
    angles = rng.uniform(0, 2 * np.pi, (count, 1))
    x, y, z = first.transpose(1, 0, 2)
    cos, sin = np.cos(angles), np.sin(angles)
    turned = np.stack([cos * x + sin * y, cos * y - sin * x, z], axis=1)
    rotations = frames_about(target.normals[other].astype(np.float64)).mT @ turned
    shifts = target.points[other] - np.einsum("kij,kj->ki", rotations, source.points[own])
    return rigid_each(rotations, shifts)


def shape_starts(source: Surface, target: Surface, count: int, seed: int) -> list[np.ndarray]:
    """The best distinct poses that ICP reaches from `count` starts."""
    if not count or target.is_sparse or lookup_cell(target) > _COARSEST:
        return []
    rng, lookup = np.random.default_rng(seed), build_lookup(target)
    centred = count if source.is_sparse else count // 3
    poses = _centre_on_centre(source, target, random_rotations(rng, centred))
    if count > centred:
        poses = np.concatenate([poses, _face_on_face(source, target, count - centred, rng)])
    for points, tolerances, share in _HEATS:
        sample = source.points[scattered(len(source.points), points)]
        poses, fits = descend(lookup, sample, poses, tolerances)
        poses = poses[np.argsort(-fits, kind="stable")[: int(share * len(poses)) + 1]]
    where = moments(sample)
    return list(poses[distinct(poses, lambda _: where, _KEPT)])


def upright_starts(source: Surface, target: Surface, prior: Prior) -> list[np.ndarray]:
    """With no tilt to find, every heading can be tried, each with a vote on its shift."""
    chosen = telling(source.normals, _PROBES)
    points, normals = source.points[chosen].astype(float), source.normals[chosen].astype(float)
    own, other = prior.within[:2] if prior.within else np.zeros((2, 3))
    headings = _HEADINGS if prior.free[2] else 1
    poses, shares = [], []
    for rotation in map(about_z, np.arange(headings) * 2 * np.pi / headings):
        start = prior.held(rigid(rotation, other - rotation @ own))
        probes = transform_points(start, points), normals @ rotation.T
        for shift, share in zip(
            *best_shifts(*probes, target, _VOTES, 2, 2 * SAME_POSE), strict=True
        ):
            for pose in prior.admit([rigid(rotation, start[:3, 3] + shift)]):
                poses.append(pose)
                shares.append(share)
    ranked, where = np.array(poses)[np.argsort(shares, kind="stable")[::-1]], moments(points)
    return list(ranked[distinct(ranked, lambda _: where, _KEPT)])
