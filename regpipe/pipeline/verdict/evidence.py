"""What the geometry says about each candidate pose, from one scan's side."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, dot
from regpipe.geometry.motions import stiffnesses
from regpipe.geometry.viewpoints import clearances
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.view import View

# The calibration is fitted to these, so they are no settings. Lengths are in voxels.
_SAMPLE = 600
_NEAR = 2.5
_ON = 0.8
_TIGHT = 0.25
_OFF = 1.2
_CLEAR = 3.0  # in front of a seen surface
_PARALLEL, _ACROSS = 0.75, 0.5  # cosines
_ROUGH = 0.02
_LEAST_NOISE = 0.03
_MAP = 3.0  # the ratio of areas from which only the larger scan's part around the other is sampled


class Evidence(NamedTuple):
    """A value a pose. Areas are in cells of the scan that is sampled."""

    shared: np.ndarray  # area that lies on the other surface
    tight: np.ndarray  # the part of it that fits closely
    rough: np.ndarray  # the part of it that is not flat
    opposed: np.ndarray  # the part of it that the two scans saw from opposite sides
    beside: np.ndarray  # area that runs along the other surface, but off it
    crossing: np.ndarray  # area that cuts through the other surface
    intruding: np.ndarray  # area in space that the other scan saw to be empty
    near: np.ndarray  # area within reach of the other scan, however it lies
    touching: np.ndarray  # area right at its points, which foliage does without sharing a plane
    rough_near: np.ndarray  # area that is not flat, and within reach
    rough_touching: np.ndarray  # the part of that which touches, and is not flat there either
    exposed: np.ndarray  # area that is off the other scan, though in its view and not behind it
    contradicted: np.ndarray  # area that is off the other surface, where that goes on all around
    outline: np.ndarray  # area at this scan's rim, within reach
    outline_on_edges: np.ndarray  # the part of it at an edge, as a view of a solid ends
    outline_on_outline: np.ndarray  # the part of it at the other scan's rim
    misfit: np.ndarray  # the mean logarithm of the residual, in the two surfaces' own noise
    residual: np.ndarray  # the same in voxels
    radius: np.ndarray  # of the shared area
    stiffness: np.ndarray  # how firmly the shared area resists its easiest motion: 0 to 1/3


def _samples(moving: View, fixed: View, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, N) indices, and the (K,) cells that each stands for."""
    points, other = moving.surface.points, fixed.surface.points
    if len(points) < _MAP * len(other):
        chosen = scattered(len(points), max(_SAMPLE, len(points) // 12))
        return np.tile(chosen, (len(poses), 1)), np.full(len(poses), len(points) / len(chosen))
    some = scattered(len(points), max(len(points) // 4, 4 * _SAMPLE))
    centre, places = other.mean(axis=0), points[some]
    reach, lengths = np.linalg.norm(other - centre, axis=1).max() + _CLEAR, dot(places, places)
    rows, cells = [], []
    for pose in poses:
        there = ((centre - pose[:3, 3]) @ pose[:3, :3]).astype(np.float32)
        inside = some[lengths - 2 * dot(places, there) < reach**2 - there @ there]
        cells.append(len(inside) * len(points) / len(some) / (2 * _SAMPLE))
        rows.append(np.resize(inside[scattered(len(inside), 2 * _SAMPLE)], 2 * _SAMPLE))
    return np.array(rows), np.array(cells)


def _mean(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.sum(values, axis=1, where=mask) / (mask.sum(axis=1) + 1)


def gather(moving: View, fixed: View, poses: np.ndarray) -> Evidence:
    """`poses` is (K, 4, 4), from `moving` into `fixed`."""
    chosen, cells = _samples(moving, fixed, poses)
    turns, shifts = poses[:, :3, :3].mT, poses[:, None, :3, 3]
    points = moving.surface.points[chosen] @ turns + shifts
    normals = moving.surface.normals[chosen] @ turns
    near, partners, other_normals, height, aside = contact(
        fixed.surface.grid, fixed.surface.normals, points, _NEAR
    )
    if moving.surface.is_sparse:
        normals = other_normals
    elif fixed.surface.is_sparse:
        offsets = points - fixed.surface.points[partners]
        other_normals, height = normals, np.abs(dot(offsets, normals))
        aside = np.sqrt((aside**2 - height**2).clip(0))
    cos = dot(normals, other_normals)
    over = near & (aside < 1)  # and so not past the surface's edge
    shared = over & (height < _ON) & (np.abs(cos) > _PARALLEL)
    touching = near & (height**2 + aside**2 < _ON**2)
    own_side = dot(moving.depths.viewpoint[None] @ turns + shifts - points, normals)
    ahead = clearances(fixed.depths, points.reshape(-1, 3)).reshape(near.shape)
    own, other = moving.surface.roughness[chosen], fixed.surface.roughness[partners]
    rim, other_rim = moving.surface.rim[chosen], fixed.surface.rim[partners]
    masks = [
        shared,
        shared & (height < _TIGHT),
        shared & (np.minimum(own, other) > _ROUGH),
        shared & (own_side * dot(fixed.depths.viewpoint - points, normals) < 0),
        over & (height > _OFF),
        over & (height < _OFF) & (np.abs(cos) < _ACROSS),
        ~near & (ahead > _CLEAR) & np.isfinite(ahead),
        near,
        touching,
        near & (own > _ROUGH),
        touching & (own > _ROUGH) & (other > _ROUGH / 2),
        ~(over & (height < _OFF)) & (ahead > 0) & np.isfinite(ahead),
        near & ~other_rim & (height > _ON),
        near & rim,
        over & rim & (height < _OFF) & (other > _ROUGH),
        over & rim & (height < _OFF) & other_rim,
    ]
    lying, residuals = over & (height < _OFF), np.log(height + _LEAST_NOISE / 3)
    noises = np.log(np.sqrt(own + other) + _LEAST_NOISE)
    spread = _mean(dot(points - shifts, points - shifts), shared)
    spread -= sum(_mean((points - shifts)[..., axis], shared) ** 2 for axis in range(3))
    stiffness = stiffnesses(
        points, normals, other_normals * np.sign(cos)[..., None], shared, moving.free & fixed.free
    )[0]
    means = [_mean(values, lying) for values in (residuals - noises, residuals)]
    return Evidence._make(
        [*np.sum(masks, axis=2) * cells, *means, np.sqrt(spread.clip(0)), stiffness]
    )
