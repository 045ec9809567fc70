"""Scanner poses, which E57 and PCD store as a position and a quaternion (w, x, y, z)."""

from collections.abc import Sequence

import numpy as np

from regpipe.geometry.transforms import rigid


def to_matrix(position: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    from pyquaternion import Quaternion

    rotation = Quaternion(quaternion).rotation_matrix if any(quaternion[1:]) else np.eye(3)
    return rigid(rotation, np.array(position))


def from_matrix(pose: np.ndarray) -> tuple[list[float], list[float]]:
    from pyquaternion import Quaternion

    left, _, right = np.linalg.svd(pose[:3, :3])  # a matrix read from text is not quite a rotation
    return pose[:3, 3].tolist(), Quaternion(matrix=left @ right).elements.tolist()
