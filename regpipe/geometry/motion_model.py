"""Which motions may lie between two scans."""

from typing import Literal

import numpy as np

from regpipe.geometry.transforms import nearest_rotation, rigid

ChosenMotion = Literal["rigid", "similarity", "level", "shift", "planar"]
Motion = Literal[ChosenMotion, "planar shift"]  # which is what a shift is for 2D scans

_FIXED = {"level": [0, 1], "shift": [0, 1, 2], "planar": [0, 1, 5], "planar shift": [0, 1, 2, 5]}


def freedom(motion: Motion) -> np.ndarray:
    """(6,) bool: which of the turns about x, y and z, and of the shifts along them, are free."""
    free = np.ones(6, bool)
    free[_FIXED.get(motion, [])] = False
    return free


def is_upright(motion: Motion) -> bool:
    return motion in _FIXED


def about_z(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def allowed_rotation(motion: Motion, matrix: np.ndarray) -> np.ndarray:
    """The nearest to a (3, 3) matrix."""
    if not is_upright(motion):
        return nearest_rotation(matrix)
    angle = np.arctan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1])
    return np.eye(3) if not freedom(motion)[2] else about_z(angle)


def alikeness(motion: Motion, rotations: np.ndarray) -> np.ndarray:
    """For (..., 3, 3): the cosine of the angle by which each breaks an upright motion."""
    if not freedom(motion)[2]:
        return (np.trace(rotations, axis1=-2, axis2=-1) - 1) / 2
    return rotations[..., 2, 2]


def constrained(
    motion: Motion, matrix: np.ndarray, about: np.ndarray, rise: float = 0
) -> np.ndarray:
    """The allowed transform that takes the point `about` where `matrix` does, or nearest to that.

    `rise` is the shift along z of a planar one.
    """
    rotation = allowed_rotation(motion, matrix[:3, :3])
    shift = matrix[:3, 3] + (matrix[:3, :3] - rotation) @ about
    return rigid(rotation, np.r_[shift[:2], rise] if not freedom(motion)[5] else shift)


def fit_motion(
    motion: Motion, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The (4, 4) that brings (N, 3) points closest to their partners, by least squares."""
    weights = np.ones(len(sources)) if weights is None else weights
    start, end = (np.average(points, 0, weights) for points in (sources, targets))
    products = (targets - end).T * weights @ (sources - start)
    linear = allowed_rotation(motion, products)
    if motion == "similarity":
        linear *= np.sum(linear * products) / (weights @ np.sum((sources - start) ** 2, axis=1))
    shift = end - linear @ start
    return rigid(linear, shift * freedom(motion)[3:])
