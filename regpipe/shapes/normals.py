"""A normal for every point of a scan, each from its own patch."""

from concurrent.futures import ThreadPoolExecutor
from os import process_cpu_count

import numpy as np

from regpipe.shapes.config import PatchNetConfig
from regpipe.shapes.patches import PatchCutter
from regpipe.shapes.runtime import Predict

_CHUNK = 2048  # patches that a thread holds at a time


def patch_normals(
    points: np.ndarray, config: PatchNetConfig, predict: Predict, at: np.ndarray | None = None
) -> np.ndarray:
    """Unit normals of either sign, of finite (N, 3) points, or only `at` those places."""
    cutter, centres = PatchCutter(points, config), points if at is None else at

    def estimate(start: int) -> np.ndarray:
        patches, frames = cutter(centres[start : start + _CHUNK])
        return (frames @ predict(patches)[..., None])[..., 0].astype(np.float32)

    with ThreadPoolExecutor(process_cpu_count()) as threads:
        return np.concatenate(list(threads.map(estimate, range(0, len(centres), _CHUNK))))
