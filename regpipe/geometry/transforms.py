"""Rigid transforms as (4, 4) float64 matrices."""

import numpy as np


def rigid(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """The matrix of x -> rotation @ x + translation."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points moved by a matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) rotation, uniform over all rotations."""
    basis, triangle = np.linalg.qr(rng.normal(size=(3, 3)))
    basis *= np.sign(np.diag(triangle))
    return basis * np.sign(np.linalg.det(basis))


def random_pose(rng: np.random.Generator, reach: float) -> np.ndarray:
    """A uniform rotation, and a shift of up to `reach` along each axis."""
    return rigid(random_rotation(rng), rng.uniform(-reach, reach, 3))


def rms_distance(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """How far apart two transforms put the same points."""
    offsets = transform_points(first - second, points)
    return float(np.sqrt(np.mean(np.sum(offsets**2, axis=1))))


def invert(matrix: np.ndarray) -> np.ndarray:
    return rigid(matrix[:3, :3].T, -matrix[:3, 3] @ matrix[:3, :3])


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right
