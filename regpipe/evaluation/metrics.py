"""The 3DMatch protocol's measures. Every pose maps the source into the target's frame."""

import numpy as np
from scipy.spatial.transform import Rotation

from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.transforms import transform_points
from regpipe.geometry.voxels import scattered

INLIER_DISTANCE = 0.10  # metres
INLIER_RATIO = 0.05  # that a pair must exceed for feature-match recall
RMSE = 0.2  # metres
ROTATION = 15.0  # degrees
TRANSLATION = 0.3  # metres

_BLOCK = 256  # rows of descriptor scores at a time, which stay in the CPU's cache
_OVERLAP_SAMPLE = 2000


def _error_rotation(reference: np.ndarray, estimate: np.ndarray) -> Rotation:
    # Published references are orthonormal only to 5e-4, which an arccos would read as 2 degrees.
    return Rotation.from_matrix(np.linalg.solve(reference[:3, :3], estimate[:3, :3]))


def rotation_error(reference: np.ndarray, estimate: np.ndarray) -> float:
    """In degrees."""
    return float(np.degrees(_error_rotation(reference, estimate).magnitude()))


def translation_error(reference: np.ndarray, estimate: np.ndarray) -> float:
    return float(np.linalg.norm(reference[:3, 3] - estimate[:3, 3]))


def information_rmse(reference: np.ndarray, estimate: np.ndarray, information: np.ndarray) -> float:
    """The RMSE of a pair's true matches under `estimate`, as gt.info's 6x6 approximates it."""
    shift = np.linalg.solve(reference, estimate)[:3, 3]
    error = np.r_[shift, _error_rotation(reference, estimate).as_quat(canonical=True)[:3]]
    return float(np.sqrt(max(error @ information @ error, 0) / information[0, 0]))


def mutual_matches(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of two sets of unit descriptors that are each other's nearest."""
    partners, scores = np.empty(len(source), np.int64), np.empty(len(source))
    best = np.full(len(target), -np.inf)
    for start in range(0, len(source), _BLOCK):
        block = slice(start, start + _BLOCK)
        likeness = source[block] @ target.T
        partners[block] = likeness.argmax(axis=1)
        scores[block] = likeness[np.arange(len(likeness)), partners[block]]
        best = np.maximum(best, likeness.max(axis=0))
    rows = np.flatnonzero(scores >= best[partners])
    rows = np.sort(rows[np.unique(partners[rows], return_index=True)[1]])  # the first of a tie
    return rows, partners[rows]


def inlier_ratios(
    sources: np.ndarray, targets: np.ndarray, reference: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """For each distance, the share of matched points that the reference brings closer than it."""
    gaps = np.linalg.norm(transform_points(reference, sources) - targets, axis=1)
    return np.sum(gaps < distances[:, None], axis=1) / max(len(gaps), 1)


def overlap(source: np.ndarray, target: np.ndarray, reference: np.ndarray, radius: float) -> float:
    """The share of the source's points within `radius` of a target point."""
    sample = transform_points(reference, source[scattered(len(source), _OVERLAP_SAMPLE)])
    middle = np.median(sample, axis=0)
    grid, _ = build_grid((target - middle) / radius)
    return float(np.mean(nearest(grid, (sample - middle) / radius, 1.0) >= 0))
