from types import SimpleNamespace

import numpy as np
import pytest

from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.datasets.simulator import simulate
from regpipe.geometry.transforms import invert, random_pose, rms_distance, transform_points


def scanned(kind, seed, count):
    """Shuffled scans from random poses, and the worst error of any poses found for them."""
    rng = np.random.default_rng(seed)
    views = simulate(kind, HELD_OUT_SEED + seed, count)
    views = [views[index] for index in rng.permutation(count)]
    moves = [random_pose(rng, 5) for _ in views]
    scans = [transform_points(move, view.points) for move, view in zip(moves, views, strict=True)]
    poses = [view.pose @ invert(move) for move, view in zip(moves, views, strict=True)]

    def error(transforms):
        to_first = invert(poses[0])
        return max(
            rms_distance(np.array(found), to_first @ pose, scan)
            for found, pose, scan in zip(transforms, poses, scans, strict=True)
        )

    return SimpleNamespace(scans=scans, poses=poses, error=error)


@pytest.fixture(scope="session")
def room():
    return scanned("room", 0, 6)


@pytest.fixture(scope="session")
def other_room():
    return scanned("room", 3, 2)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Shared, so that each scan is described once for all tests."""
    return tmp_path_factory.mktemp("cache")
