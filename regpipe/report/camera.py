"""The side from which a scene is first shown."""

import numpy as np
from scipy.spatial.transform import Rotation

from regpipe.geometry.voxels import scattered

_PIXELS = 24  # to the scene's RMS radius
_LEAST_FLOOR = 0.1  # share of the surface
_FROM_DEPTH_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # to x ahead and z up


def _looking(azimuth: float, elevation: float) -> np.ndarray:
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    back = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
    return np.array([right, np.cross(back, right), back])


def is_depth_image(points: np.ndarray) -> bool:
    """Whether the points lie in a wide cone along z, as a depth camera with y down gives them."""
    sample = points[scattered(len(points), 2000)]
    sideways, depth = np.hypot(sample[:, 0], sample[:, 1]), sample[:, 2]
    return bool(np.mean(sideways < 2 * depth) > 0.95)


def upright(normals: np.ndarray, y_down: bool) -> np.ndarray:
    """The rotation that turns the floor to face z. Without a floor, the frame's own up counts."""
    frame = _FROM_DEPTH_CAMERA if y_down else np.eye(3)
    sample = normals[scattered(len(normals), 1000)] @ frame.T
    sample *= np.sign(sample[:, 2:])
    alike = (sample @ sample.T > np.cos(np.radians(8))) & (sample[:, 2:] > np.cos(np.radians(50)))
    floor = alike[alike.sum(axis=1).argmax()]
    if floor.mean() < _LEAST_FLOOR:
        return frame
    return Rotation.align_vectors([0, 0, 1], sample[floor].mean(axis=0))[0].as_matrix() @ frame


def _coverage(points: np.ndarray, views: np.ndarray) -> np.ndarray:
    """How many pixels the points fill in each view."""
    sample = points[scattered(len(points), 8000)] - points.mean(axis=0)
    sample *= _PIXELS / (np.sqrt(sample.var(axis=0).sum()) or 1.0)
    return np.array([len(np.unique(np.floor(sample @ view[:2].T) @ [1, 1e6])) for view in views])


def best_view(
    points: np.ndarray, first: np.ndarray, sensor: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """The view that shows most of all points and of the `first` scan's, from its sensor's side.

    Its rows point right, up and towards the viewer. `level` is from `upright`.
    """
    tilted = [_looking(turn, tilt) for tilt in (20, 35) for turn in range(0, 360, 15)]
    views = np.array([*tilted, _looking(-90, 90)]) @ level
    offset, radius = sensor - first.mean(axis=0), np.sqrt(first.var(axis=0).sum()) or 1.0
    distance = np.linalg.norm(offset)
    # An origin far away is a map's, and not a sensor.
    side = offset / max(distance, radius) * (distance < 10 * radius)
    merit = _coverage(points, views) * _coverage(first, views) * (1 + 0.25 * views[:, 2] @ side)
    return views[merit.argmax()]
