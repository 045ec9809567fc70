"""Seeded pairs of every difficulty, made from rooms that are no test data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from regpipe.datasets.augmentation import crop_apart
from regpipe.datasets.scenes import Pair, Scene
from regpipe.errors import InputError
from regpipe.geometry.transforms import invert, random_pose, transform_points
from regpipe.geometry.voxels import middle_and_reach, scattered

_TOUCHING = 0.04  # of the source's reach: about 4 cm in a room
_ATTEMPTS = 2000


class Trial(NamedTuple):
    kind: str
    source: np.ndarray
    target: np.ndarray
    transform: np.ndarray | None  # None for scans of different scenes
    shared: np.ndarray  # a sample of the source's points in the overlap


def touching(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Of two scans in one frame: the source's sample that touches the target, and its share."""
    sample = source[scattered(len(source), 500)]
    bound = _TOUCHING * middle_and_reach(source)[1]
    tree = KDTree(target, balanced_tree=False)
    touching = np.isfinite(tree.query(sample, distance_upper_bound=bound)[0])
    return sample[touching], float(touching.mean())


def _walk(scene: Scene, steps: int, rng: np.random.Generator) -> Pair:
    """A pair whose fragments are joined by a chain of listed pairs."""
    links = scene.pairs + [Pair(p.target, p.source, invert(p.transform)) for p in scene.pairs]
    pair = links[rng.integers(len(links))]
    for _ in range(steps - 1):
        onward = [p for p in links if p.source == pair.target and p.target != pair.source]
        if onward:
            link = onward[rng.integers(len(onward))]
            pair = Pair(pair.source, link.target, link.transform @ pair.transform)
    return pair


def draw_trial(scenes: list[Scene], kind: str, rng: np.random.Generator) -> Trial:
    """`listed`: a pair as it is. `narrow`: 10 to 30 % overlap. `apart`: different scenes."""
    sizes = np.sqrt([len(scene.pairs) for scene in scenes])
    for _ in range(_ATTEMPTS):
        chosen = rng.choice(len(scenes), 2, len(scenes) < 2, sizes / sizes.sum())
        scene, other = (scenes[i] for i in chosen)
        pair = _walk(scene, int(rng.integers(1, 4)) if kind == "narrow" else 1, rng)
        source = transform_points(pair.transform, scene.load(pair.source))
        pose = random_pose(rng, 2.0)
        if kind == "apart":
            target = other.load(_walk(other, 1, rng).target)
            target = target * middle_and_reach(source)[1] / middle_and_reach(target)[1]
            return Trial(kind, transform_points(pose, source), target, None, source[:0])
        target = scene.load(pair.target)
        shared, overlap = touching(source, target)
        if kind == "narrow" and overlap > 0.3:
            first, second = crop_apart(source, target, rng.uniform(0.1, 0.45), rng)
            if min(first.mean(), second.mean()) < 0.55:
                continue
            source, target = source[first], target[second]
            shared, overlap = touching(source, target)
        if overlap >= 0.1 and (kind == "listed" or overlap <= 0.3):
            moved = transform_points(pose, source), transform_points(pose, shared)
            return Trial(kind, moved[0], target, invert(pose), moved[1])
    raise InputError(f"found no {kind} pair that overlaps under its pose, in {_ATTEMPTS} draws")


def trials(scenes: list[Scene], counts: dict[str, int], seed: int = 0) -> Iterator[Trial]:
    for number, (kind, count) in enumerate(counts.items()):
        for index in range(count):
            yield draw_trial(scenes, kind, np.random.default_rng([seed, number, index]))
