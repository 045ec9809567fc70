"""How often simulated lists of targets are aligned, and their blunders named.

Usage: python benchmarks/targets.py [TRIALS]

Targets lie on a site of 80 x 50 x 6 m, with 3 mm of noise in each coordinate. A blunder is 10 cm.
"""

import sys
from itertools import product

import numpy as np

import regpipe
from regpipe.geometry.transforms import random_pose, rms_distance, transform_points
from regpipe.io import Cloud

SITE, NOISE, BLUNDER = np.array([80, 50, 6]), 0.003, 0.1


def listed(points: np.ndarray, is_named: bool, rng: np.random.Generator) -> Cloud:
    order = rng.permutation(len(points))
    return Cloud(points[order], {"name": order} if is_named else {})


def trial(count: int, is_named: bool, has_blunder: bool, rng: np.random.Generator) -> list[bool]:
    """Right and aligned; wrong and aligned; exactly the blunder left out; unrelated and aligned."""
    points, truth = rng.random((count, 3)) * SITE, random_pose(rng, 1000)
    seen = transform_points(truth, points) + rng.normal(0, NOISE, points.shape)
    seen[0] += has_blunder * BLUNDER * random_pose(rng, 0)[0, :3]
    source = Cloud(points, {"name": np.arange(count)} if is_named else {})
    result = regpipe.register(source, listed(seen, is_named, rng))
    unrelated = regpipe.register(source, listed(rng.random((count, 3)) * SITE, is_named, rng))
    is_aligned = result.verdict == "aligned"
    is_right = rms_distance(result.transform, truth, points) < BLUNDER
    left_out = [row for row, target in enumerate(result.targets) if target.status != "used"]
    return [
        is_aligned and is_right,
        is_aligned and not is_right,
        left_out == [0] * has_blunder,
        unrelated.verdict == "aligned",
    ]


def main() -> None:
    trials, rng = int(sys.argv[1]) if sys.argv[1:] else 50, np.random.default_rng(0)
    print("targets named blunder | delivered fooled  left out rightly  unrelated aligned")
    for count, is_named, has_blunder in product([3, 4, 6, 12], [True, False], [False, True]):
        if count > 3 or not has_blunder:
            sums = np.sum([trial(count, is_named, has_blunder, rng) for _ in range(trials)], axis=0)
            print(f"{count:7} {is_named:5} {has_blunder:7} |", *(f"{n:10}" for n in sums))


if __name__ == "__main__":
    main()
