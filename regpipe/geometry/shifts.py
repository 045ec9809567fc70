"""Every shift that lays a few oriented points on a surface, found by voting."""

import numpy as np

from regpipe.geometry.jit import kernel
from regpipe.geometry.surface import Surface

_BIN = 2.0  # voxels
_SIDE = 64  # bins along an axis
_PARALLEL = 0.85  # cosine
REACH = _BIN * _SIDE / 2


@kernel
def _vote(
    probes: np.ndarray,
    probe_normals: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    votes: np.ndarray,
    voters: np.ndarray,
) -> None:
    for i in range(len(probes)):
        a, b, c = probe_normals[i, 0], probe_normals[i, 1], probe_normals[i, 2]
        for j in range(len(points)):
            if abs(a * normals[j, 0] + b * normals[j, 1] + c * normals[j, 2]) < _PARALLEL:
                continue
            # No shift at all is the middle of a bin.
            u = (points[j, 0] - probes[i, 0] + REACH) / _BIN + 0.5
            v = (points[j, 1] - probes[i, 1] + REACH) / _BIN + 0.5
            w = (points[j, 2] - probes[i, 2] + REACH) / _BIN + 0.5
            if min(u, v, w) >= 0 and max(u, v, w) < _SIDE:
                slot = (int(u) * _SIDE + int(v)) * _SIDE + int(w)
                votes[slot] += voters[slot] != i + 1
                voters[slot] = i + 1


def best_shifts(
    probes: np.ndarray,
    normals: np.ndarray,
    surface: Surface,
    least: float,
    count: int,
    apart: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` shifts, `apart` from each other, that suit `least` of the probes; and the share
    that each suits.

    There may be up to 255 probes.
    """
    votes, voters = np.zeros((2, _SIDE**3), np.uint8)
    _vote(probes, normals, surface.points, surface.normals, votes, voters)
    slots = np.flatnonzero(votes >= max(int(least * len(probes)), 1))
    slots = slots[np.argsort(~votes[slots], kind="stable")]
    shifts = np.stack(np.unravel_index(slots, (_SIDE,) * 3), axis=1) * _BIN - REACH
    chosen: list[int] = []
    left = np.arange(len(slots))
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        left = left[np.linalg.norm(shifts[left] - shifts[left[0]], axis=1) > apart]
    return shifts[chosen], votes[slots[chosen]] / len(probes)
