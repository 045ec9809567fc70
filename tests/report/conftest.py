import numpy as np
import pytest

import regpipe
from regpipe.geometry.transforms import invert, random_pose, transform_points
from regpipe.report.alignment import ReportEdge, ReportScan


@pytest.fixture(scope="session")
def result(sample):
    return regpipe.register(sample.source, sample.target)


@pytest.fixture(scope="session")
def odd_names():
    return (
        "</script><img src=x onerror=alert(1)>.ply",
        '_café $\\frac{$ {{7*7}} <b>&amp;".ply',
    )


@pytest.fixture(scope="session")
def chain(sample):
    """Makes scans of one room, each in a frame of its own, and the pairs of neighbours."""

    def make(count, points):
        rng, scans = np.random.default_rng(0), []
        for index in range(count):
            pose = random_pose(rng, 1) if index else np.eye(4)
            own = transform_points(invert(pose), rng.choice(sample.target, points, replace=False))
            scans.append(ReportScan(f"scan {index}.ply", own, pose))
        return scans, [ReportEdge(i + 1, i, True, 0.8, 0.99) for i in range(count - 1)]

    return make
