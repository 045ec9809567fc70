"""KISS-Matcher, and then small_gicp. It needs no regpipe, and runs under Python 3.11 or 3.12.

python benchmarks/kiss.py SOURCE.npy TARGET.npy VOXEL

With no arguments, it answers the pickled requests of peers.py.
"""

import os
import pickle
import sys
from contextlib import suppress

import kiss_matcher
import numpy as np
import small_gicp

# Both have limits and tolerances in metres, so every scan is scaled to the voxel size that they
# were given on 3DMatch.
_VOXEL = 0.05


def register(source: np.ndarray, target: np.ndarray, voxel: float, threads: int) -> np.ndarray:
    scale, start = _VOXEL / voxel, np.eye(4)
    source, target = source * scale, target * scale
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(_VOXEL))
    coarse = matcher.estimate(source.astype(np.float32), target.astype(np.float32))
    start[:3, :3], start[:3, 3] = coarse.rotation, coarse.translation
    fine = small_gicp.align(
        target,
        source,
        start,
        downsampling_resolution=_VOXEL,
        max_correspondence_distance=2 * _VOXEL,
        num_threads=threads,
    )
    transform = np.array(fine.T_target_source)
    transform[:3, 3] /= scale
    return transform


def serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answers, suppress(EOFError):
        os.dup2(2, 1)  # Both libraries print.
        while True:
            pickle.dump(register(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        scans = np.load(sys.argv[1]), np.load(sys.argv[2])
        print(register(*scans, float(sys.argv[3]), os.cpu_count() or 1))
    else:
        serve()
