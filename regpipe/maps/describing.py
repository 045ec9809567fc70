"""A map's keypoints and descriptors, a region at a time, and the proof of what described them."""

from collections.abc import Callable
from itertools import batched

import numpy as np

from regpipe.maps.tiles import TILE, Tiles, cubes_of, keys_of
from regpipe.pipeline.describe import Features
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import FEWEST_CELLS, Job, describe_at, level_of
from regpipe.pipeline.search.runner import Runner

_REGION = 12  # tiles along an edge. One more on each side holds its outermost patches.
_CELLS_A_KEYPOINT = {"low": 40, "normal": 25, "high": 10}
_SURELY_FACING = 0.8  # log odds
_CLEARLY_BETTER = 2.0  # log odds by which one side of a patch must lead for the other to go
_UP = np.array([0, 0, 1.0])
_PROBES = 16
_SAME = 0.999  # the similarity of two runs of one descriptor, on any processor


def _job(runner: Runner, points: np.ndarray, voxel: float) -> Job | None:
    level = level_of(runner, Scan(points, np.median(points[::64], axis=0), voxel, voxel), voxel)
    if level.cells < FEWEST_CELLS:
        return None
    count = level.cells // _CELLS_A_KEYPOINT[runner.config.effort] + 1
    keypoints = runner.stage("keypoints", level.cloud.surface, count, runner.config.seed)
    return level, keypoints, np.tile(_UP, (len(keypoints), 1))


def _from_both_sides(runner: Runner, jobs: list[Job]) -> list[Features]:
    """A map has no one viewpoint, so a doubtful patch is described from behind as well."""
    fronts = [Features.joined(pieces) for pieces in describe_at(runner, jobs)]
    doubts = [front.rows(front.facing < _SURELY_FACING) for front in fronts]
    flips = [(job[0], f.keypoints, -f.frames[:, 2]) for job, f in zip(jobs, doubts, strict=True)]
    kept = []
    for front, doubt, pieces in zip(fronts, doubts, describe_at(runner, flips), strict=True):
        back = Features.joined(pieces or [doubt])
        lead = doubt.facing - back.facing
        sides = doubt.rows(lead > -_CLEARLY_BETTER), back.rows(lead < _CLEARLY_BETTER)
        kept.append(Features.joined([front.rows(front.facing >= _SURELY_FACING), *sides]))
    return kept


def describe(runner: Runner, tiles: Tiles, advance: Callable[[int], None]) -> Features | None:
    """With keypoints in the tiles' frame. `advance` counts the points that are done."""
    keys, counts = tiles.runs[:, 0], tiles.runs[:, 2]
    cubes = cubes_of(keys)
    homes = keys_of(cubes / _REGION + 0.5)

    def job(home: int) -> Job | None:
        low = (cubes_of(np.array([home])) - 0.5) * _REGION
        near = ((cubes >= low - 1) & (cubes <= low + _REGION)).all(axis=1)
        if not (found := _job(runner, tiles.points(np.unique(keys[near])), tiles.frame.voxel)):
            return None
        level, keypoints, towards = found
        places = tiles.frame.to_working(level.frame.to_scan(keypoints))
        is_own = keys_of(places / (TILE * _REGION) + 0.5) == home
        return (level, keypoints[is_own], towards[is_own]) if is_own.any() else None

    parts = []
    for batch in batched(np.unique(homes).tolist(), runner.threads, strict=False):
        jobs = list(filter(None, runner.map(job, batch)))
        for (level, *_), features in zip(jobs, _from_both_sides(runner, jobs), strict=True):
            places = tiles.frame.to_working(level.frame.to_scan(features.keypoints))
            parts.append(features._replace(keypoints=places))
        advance(int(counts[np.isin(homes, batch)].sum()))
    return Features.joined(parts) if parts else None


def fingerprint(runner: Runner) -> np.ndarray:
    """The descriptors of a fixed surface. They change with the weights, and with all else that
    shapes a descriptor, but not with a weights file's name or its calibration.
    """
    x, y = np.mgrid[-16:16:0.47, -16:16:0.47].reshape(2, -1)
    points = np.column_stack([x, y, 3 * np.sin(x / 3 + y * y / 60) * np.cos(y / 4)])
    level = level_of(runner, Scan(points, np.zeros(3), 1.0, 1.0), 1.0)
    keypoints = points[:: len(points) // _PROBES][:_PROBES].astype(np.float32)
    (pieces,) = describe_at(runner, [(level, keypoints, np.tile(_UP, (_PROBES, 1)))])
    return Features.joined(pieces).descriptors


def is_same_descriptor(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and bool(np.median(np.sum(first * second, 1)) > _SAME)
