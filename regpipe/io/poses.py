"""Scanner poses, which E57 and PCD store as a position and a quaternion (w, x, y, z)."""

from collections.abc import Sequence

import numpy as np

from regpipe.geometry.transforms import rigid


def to_matrix(position: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """The quaternion may have any length. One of zeros, as for a missing pose, turns nothing."""
    if not any(quaternion[1:]):
        return rigid(np.eye(3), np.array(position))
    w, x, y, z = np.divide(quaternion, np.linalg.norm(quaternion))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return rigid(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(position))


def from_matrix(pose: np.ndarray) -> tuple[list[float], list[float]]:
    """With the nearest rotation, since a matrix that was read from text is not quite one."""
    turn = pose[:3, :3]
    # For the rotation R(q) of a unit quaternion, trace(R(q)' turn) is q' fit q.
    fit = np.empty((4, 4))
    fit[0, 0] = trace = np.trace(turn)
    fit[0, 1:] = fit[1:, 0] = (turn - turn.T)[[2, 0, 1], [1, 2, 0]]
    fit[1:, 1:] = turn + turn.T - trace * np.eye(3)
    quaternion = np.linalg.eigh(fit).eigenvectors[:, -1]
    return pose[:3, 3].tolist(), (-quaternion if quaternion[0] < 0 else quaternion).tolist()
