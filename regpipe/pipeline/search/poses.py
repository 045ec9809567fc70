"""When two poses count as one."""

from collections.abc import Callable

import numpy as np

SAME_POSE = 4.0  # voxels that two poses may move the overlap apart, as an RMS
_SAME_TURN = 1 + 2 * np.cos(np.radians(25))  # the trace of two rotations' difference


def moments(points: np.ndarray) -> np.ndarray:
    """(4, 4): all that it takes to tell how far apart two poses put some points."""
    rows = np.c_[points, np.ones(len(points))]
    return np.einsum("ni,nj->ij", rows, rows) / len(points)


def same(pose: np.ndarray, others: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Which of (K, 4, 4) poses are `pose` again, for the points whose `moments` are given."""
    gaps = (others - pose)[:, :3]
    squares = np.einsum("kai,kai->k", gaps @ where, gaps)
    # A rod hardly moves as it spins.
    turns = np.einsum("kij,ij->k", others[:, :3, :3], pose[:3, :3])
    return (squares < SAME_POSE**2) & (turns > _SAME_TURN)


def distinct(poses: np.ndarray, where: Callable[[int], np.ndarray], most: int) -> list[int]:
    """The indices of up to `most` poses that differ from each earlier one that is kept."""
    kept: list[int] = []
    left = np.arange(len(poses))
    while len(left) and len(kept) < most:
        kept.append(first := int(left[0]))
        left = left[1:][~same(poses[first], poses[left[1:]], where(first))]
    return kept
