"""The side from which a scene is first shown."""

import numpy as np

from regpipe.geometry.voxels import scattered

_PIXELS = 24  # to the scene's RMS radius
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


def best_view(points: np.ndarray, sensor: np.ndarray, y_down: bool) -> np.ndarray:
    """The upright view that shows most of the points, if possible from the sensor's side.

    Its rows point right, up and towards the viewer.
    """
    centre = points.mean(axis=0)
    sample = points[scattered(len(points), 8000)] - centre
    radius = np.sqrt(sample.var(axis=0).sum()) or 1.0
    # An origin far away is a map's, and not a sensor.
    distance = np.linalg.norm(sensor - centre)
    side = (sensor - centre) / max(distance, radius) * (distance < 10 * radius)

    def merit(view: np.ndarray) -> float:
        pixels = np.floor(sample @ view[:2].T * (_PIXELS / radius))
        return len(np.unique(pixels @ [1, 1e6])) * (1 + 0.2 * side @ view[2])

    views = [_looking(turn, tilt) for tilt in (20, 40) for turn in range(0, 360, 15)]
    views.append(_looking(-90, 90))
    return max((view @ _FROM_DEPTH_CAMERA if y_down else view for view in views), key=merit)
