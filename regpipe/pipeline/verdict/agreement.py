"""How alike the descriptors are that a pose brings together, matched or not."""

import numpy as np

from regpipe.geometry.grid import build_grid, nearest
from regpipe.pipeline.describe import Features

_REACH = 3.0  # voxels
_PRIOR = 0.7  # meetings of no similarity, so that one lucky meeting counts for little


def agreement(source: Features, target: Features, poses: np.ndarray) -> np.ndarray:
    """(4, K), over the keypoints that meet under each pose: their number, and the mean similarity
    of their descriptors, of their compasses, and of each to the other scan at large."""
    grid, order = build_grid(target.keypoints)
    moved = source.keypoints @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
    found = nearest(grid, moved.reshape(-1, 3), _REACH).reshape(len(poses), -1)
    pose, own = np.nonzero(found >= 0)
    first, second = source.rows(own), target.rows(order[found[pose, own]])
    weights = np.exp(-np.sum((moved[pose, own] - second.keypoints) ** 2, axis=1) / 4)
    between = second.frames[:, :2] @ poses[pose, :3, :3] @ first.frames[:, :2].mT
    figures = [
        np.einsum("nd,nd->n", first.descriptors, second.descriptors),
        np.einsum("nij,nij->n", between, second.compasses @ first.compasses.mT),
        np.einsum("nd,d->n", first.descriptors, target.descriptors.mean(axis=0)) / 2
        + np.einsum("nd,d->n", second.descriptors, source.descriptors.mean(axis=0)) / 2,
    ]
    met = np.bincount(pose, weights, len(poses)) + _PRIOR
    return np.array([met, *(np.bincount(pose, weights * f, len(poses)) / met for f in figures)])
