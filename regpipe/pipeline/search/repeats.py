"""Poses that would fit as well as a given one, if the scene repeats, is symmetric or slides."""

import numpy as np

from regpipe.geometry.contact import contact, dot
from regpipe.geometry.motions import screw, weakest_motion
from regpipe.geometry.shifts import best_shifts
from regpipe.geometry.surface import Surface, telling
from regpipe.geometry.transforms import half_turns, rigid, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.search.poses import SAME_POSE

_SAMPLE = 600  # of the source's points
_FEWEST = 12  # shared points that say anything of a shape
_PROBES = 60
_VOTES = 0.45  # the share of the probes that a shift must suit
_SHIFTS = 4
_APART = 1.5 * SAME_POSE  # voxels
_STIFF = 0.03  # stiffness above which no slide is worth trying
_SLIDE = 2 * SAME_POSE  # voxels
_SPINS = 72  # steps of a whole turn
_PEAKS = 8
_PROMISING = 0.6  # the share of the probes that a turn must leave on the target


def _landed(
    points: np.ndarray, normals: np.ndarray, target: Surface, poses: np.ndarray
) -> np.ndarray:
    """(K, N): whether each pose leaves each point about on the target."""
    turns = poses[:, :3, :3].mT
    met = contact(target.grid, target.normals, points @ turns + poses[:, None, :3, 3], 2.0)
    facing = np.abs(dot(normals @ turns, met.normals))
    return met.near & ((facing > 0.7) | ~normals.any(axis=1))


def _spins(
    points: np.ndarray, normals: np.ndarray, target: Surface, centre: np.ndarray, motion: np.ndarray
) -> list[np.ndarray]:
    """The best stops along a whole turn, as for the bolt holes of a flange."""
    rate = np.linalg.norm(motion[:3])
    radius = np.sqrt(np.mean(np.sum((points - centre) ** 2, axis=1)))
    if rate * radius < 0.25:  # The motion is next to straight.
        return []
    motion = np.r_[motion[:3], motion[3:] - motion[:3] * (motion[:3] @ motion[3:]) / rate**2] / rate
    turns = np.array([screw(centre, motion * 2 * np.pi * i / _SPINS) for i in range(_SPINS)])
    fits = _landed(points, normals, target, turns).mean(axis=1)
    peaks = np.flatnonzero((fits >= np.roll(fits, 1)) & (fits > np.roll(fits, -1)))
    peaks = peaks[(peaks > 0) & (fits[peaks] > _PROMISING)]
    return list(turns[peaks[np.argsort(-fits[peaks], kind="stable")[:_PEAKS]]])


def repeats(
    source: Surface, target: Surface, pose: np.ndarray, only_slides: bool, free: np.ndarray
) -> list[np.ndarray]:
    points = transform_points(pose, source.points[scattered(len(source.points), _SAMPLE)])
    met = contact(target.grid, target.normals, points, 1.0)
    if met.near.sum() < _FEWEST:
        return []
    points, normals = points[met.near], met.normals[met.near]
    own = source.normals[scattered(len(source.points), _SAMPLE)][met.near] @ pose[:3, :3].T
    own = np.where(
        own.any(axis=1, keepdims=True), own * np.sign(dot(own, normals))[:, None], normals
    )
    stiffness, centre, motion = weakest_motion(points, own, normals, free)
    moves = [screw(centre, way * _SLIDE * motion) for way in (1, -1) if stiffness < _STIFF]
    if not only_slides:
        chosen = telling(normals, _PROBES)
        probes = points[chosen], normals[chosen]
        shifts, _ = best_shifts(*probes, target, _VOTES, _SHIFTS + 1, _APART)
        shifts = shifts[np.linalg.norm(shifts, axis=1) > _APART][:_SHIFTS]
        moves += [rigid(np.eye(3), shift) for shift in shifts]
        turns = np.concatenate([half_turns(points), half_turns(target.points)])
        moves += list(turns[_landed(*probes, target, turns).mean(axis=1) > _PROMISING])
        if stiffness < _STIFF:
            moves += _spins(*probes, target, centre, motion)
    return [move @ pose for move in moves]
