"""Matrices that are not rigid: one scale, and a stretch of z for heights in a unit of their own."""

import numpy as np

TOLERANCE = 2e-3  # admits a rotation that was saved with three decimals
_FLATTEST = 1e-9  # the ratio of a matrix's least and most stretch, below which it is singular


def stretches(matrix: np.ndarray) -> np.ndarray:
    """(3,): the factors by which it changes lengths, the largest first."""
    return np.linalg.svd(matrix[:3, :3], compute_uv=False)


def mean_scale(matrix: np.ndarray) -> float:
    return float(np.cbrt(np.linalg.det(matrix[:3, :3])))


def is_rigid(matrix: np.ndarray) -> bool:
    return bool(np.abs(stretches(matrix) - 1).max() <= TOLERANCE)


def is_uniform(matrix: np.ndarray) -> bool:
    most, _, least = stretches(matrix)
    return bool(most - least <= TOLERANCE * (most + least))


def is_singular(matrix: np.ndarray) -> bool:
    most, _, least = stretches(matrix)
    return bool(least <= _FLATTEST * most)


def shears(matrix: np.ndarray) -> bool:
    """Whether no stretch of z, before and after it, makes it a rotation times a scale."""

    def misfits(products: np.ndarray) -> np.ndarray:
        """All zero if the columns are at right angles, and the first two equally long."""
        return np.r_[products[0, 1:], products[1, 2], (products[0, 0] - products[1, 1]) / 2]

    plan, height = matrix[:2, :3], matrix[2, :3]
    fixed, weighted = misfits(plan.T @ plan), misfits(np.outer(height, height))
    # The squared stretch of the last row that best cancels the others' misfit. A level matrix
    # has none to cancel, and any stretch will do.
    best = -(fixed @ weighted) / (weighted @ weighted) if weighted.any() else 0.0
    for factor in (1.0, np.sqrt(max(best, 0.0))):
        linear = np.vstack([plan, factor * height])
        lengths = np.linalg.norm(linear, axis=0)
        if factor and lengths.all() and is_uniform(linear * [1, 1, lengths[0] / lengths[2]]):
            return False
    return True
