"""Rigid transforms as (4, 4) float64 matrices."""

import numpy as np


def rigid(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """The matrix of x -> rotation @ x + translation."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def rigid_each(rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """(K, 4, 4) from (K, 3, 3) and (K, 3)."""
    matrices = np.tile(np.eye(4), (len(rotations), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = rotations, translations
    return matrices


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points moved by a matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) rotation, uniform over all rotations."""
    return random_rotations(rng, 1)[0]


def random_rotations(rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, 3, 3), uniform over all rotations."""
    bases, triangles = np.linalg.qr(rng.normal(size=(count, 3, 3)))
    bases *= np.sign(triangles.diagonal(axis1=1, axis2=2))[:, None]
    return bases * np.sign(np.linalg.det(bases))[:, None, None]


def random_pose(rng: np.random.Generator, reach: float) -> np.ndarray:
    """A uniform rotation, and a shift of up to `reach` along each axis."""
    return rigid(random_rotation(rng), rng.uniform(-reach, reach, 3))


def rms_distance(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """How far apart two transforms put the same points."""
    offsets = transform_points(first - second, points)
    return float(np.sqrt(np.mean(np.sum(offsets**2, axis=1))))


def invert(matrix: np.ndarray) -> np.ndarray:
    return rigid(matrix[:3, :3].T, -matrix[:3, 3] @ matrix[:3, :3])


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and a rotation whose rows are the directions of least to most spread."""
    centre = points.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh((points - centre).T @ (points - centre))[1].T
    return centre, axes * np.sign(np.linalg.det(axes))


def flips(points: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(K, 4, 4): for each of (K, 3) signs, the map that scales the principal axes by them."""
    centre, axes = principal_axes(points)
    linear = axes.T * signs[:, None] @ axes
    return rigid_each(linear, centre - linear @ centre)


def half_turns(points: np.ndarray) -> np.ndarray:
    return flips(points, 2 * np.eye(3) - 1)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right


def nearest_rigid(matrix: np.ndarray) -> np.ndarray:
    """A (4, 4) without its scale or rounding, and with the same shift."""
    return rigid(nearest_rotation(matrix[:3, :3]), matrix[:3, 3])
