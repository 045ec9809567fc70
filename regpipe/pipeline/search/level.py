"""A scan at one voxel size, and its stages: downsample, keypoints, patches, describe."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.viewpoints import DepthMap, Viewpoints, depth_map, find_viewpoints
from regpipe.io.archive import ONLY_A_TARGET
from regpipe.io.contents import Contents
from regpipe.pipeline.config import ROUNDS
from regpipe.pipeline.describe import Features, patch_shape
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.view import View, sides, vote_on_viewpoint

FEWEST_CELLS = 30
_CHUNK = {"cpu": 64, "cuda": 4096}  # keypoints a task
_MOST_KEYPOINTS = 30_000
_PROBE = 16  # patches
_SURELY_FACING = 0.8  # log odds
_SURELY_INSIDE_OUT = -2.0
_GRAZING = 0.1  # the share of patches that may face away, as at grazing angles, and stay


@dataclass
class Level:
    """One scan at one voxel size. What a round adds depends on this scan alone."""

    frame: Frame
    cloud: Downsampled
    weights: str | None
    contents: Contents | None
    viewpoints: Viewpoints | None = None
    depths: DepthMap | None = None
    rounds: list[Features] = field(default_factory=list)
    described: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def cells(self) -> int:
        return len(self.cloud.surface.points)

    def view(self, last_round: int, prior: Prior | None = None) -> View:
        assert self.depths is not None
        features = Features.joined(self.rounds[: last_round + 1])
        return View(
            self.cloud, self.depths, features, self.frame, prior, self.weights, self.contents
        )


Job = tuple[Level, np.ndarray, np.ndarray]  # keypoints, and the way that each axis should point


def _key(runner: Runner, voxel: float) -> tuple[object, ...]:
    return (
        voxel,
        replace(runner.config, voxel_size=None, threads=None, motion="rigid", within=None),
        runner.stages,
    )


def restore(
    runner: Runner, scan: Scan, voxel: float, rounds: list[Features], eye: np.ndarray
) -> None:
    """Give a scan the features and the viewpoint that an earlier run found for it."""
    level = level_of(runner, scan, voxel)
    level.rounds, level.depths = rounds, depth_map(level.cloud.surface, eye)


def level_of(runner: Runner, scan: Scan, voxel: float) -> Level:
    if scan.saved:
        raise InputError(f"{scan.saved.path}: {ONLY_A_TARGET}")
    key = _key(runner, voxel)
    if key not in scan.levels:
        cloud, describe = runner.stage("downsample", scan, voxel), runner.config.describe
        weights = describe.weights if describe.method == "point-tnt" else None
        scan.levels.setdefault(key, Level(scan.frame(voxel), cloud, weights, scan.contents))
    return scan.levels[key]


def describe_at(runner: Runner, jobs: Sequence[Job]) -> list[list[Features]]:
    """Each job's features, in pieces. All jobs' pieces share the threads."""
    shape, size = patch_shape(runner.config.describe), _CHUNK[runner.config.describe.device]

    def run(task: tuple[int, int]) -> Features:
        level, keypoints, towards = jobs[task[0]]
        piece = slice(task[1], task[1] + size)
        surface = level.cloud.surface
        around = runner.stage("patches", surface, keypoints[piece], towards[piece], shape)
        return runner.stage("describe", around)

    tasks = [
        (job, first) for job in range(len(jobs)) for first in range(0, len(jobs[job][1]), size)
    ]
    pieces: list[list[Features]] = [[] for _ in jobs]
    for (job, _), features in zip(tasks, runner.map(run, tasks), strict=True):
        pieces[job].append(features)
    return pieces


def _next_job(runner: Runner, level: Level) -> Job:
    surface = level.cloud.surface
    # A map needs as many keypoints to an area as the scan that is sought in it.
    areas = max(1, round(len(surface.points) / runner.config.downsample.cells - 0.25))
    count = min(ROUNDS[len(level.rounds)].keypoints * areas, _MOST_KEYPOINTS)
    keypoints = runner.stage("keypoints", surface, count, runner.config.seed)[level.described :]
    level.described += len(keypoints)
    if level.viewpoints is None:
        level.viewpoints = runner.timed("patches", find_viewpoints, surface)
    eye = level.depths.viewpoint if level.depths else level.viewpoints.places[0]
    return level, keypoints, eye - keypoints


def advance(runner: Runner, scans: Sequence[Level], to_round: int) -> None:
    """Describe the keypoints that a round adds, in the scans that do not have them yet."""
    unique = sorted({id(scan): scan for scan in scans}.items())
    with ExitStack() as locks:  # A caller's threads may share a scan.
        for _, scan in unique:
            locks.enter_context(scan.lock)
        _add_round(runner, [scan for _, scan in unique if len(scan.rounds) == to_round])


def _flipped(scan: Level, features: Features) -> Job:
    return scan, features.keypoints, -features.frames[:, 2]


def _settle_viewpoints(runner: Runner, scans: list[Level], firsts: list[Features]) -> None:
    """Choose each scan's viewpoint, from its first features."""
    # A scene can look a little inside out from both sides, so a doubtful one is seen from both.
    probes = [f.rows(slice(_PROBE if f.facing.mean() < _SURELY_FACING else 0)) for f in firsts]
    backs = describe_at(runner, list(map(_flipped, scans, probes, strict=True)))
    for scan, first, probe, back in zip(scans, firsts, probes, backs, strict=True):
        assert scan.viewpoints is not None
        if back:
            first = probe._replace(facing=(probe.facing - Features.joined(back).facing) / 2)
        eye = vote_on_viewpoint(scan.viewpoints, first)
        scan.depths = runner.timed("patches", depth_map, scan.cloud.surface, eye)


def _add_round(runner: Runner, scans: list[Level]) -> None:
    jobs = runner.map(lambda scan: _next_job(runner, scan), scans)
    added = [
        Features.joined(pieces or [scan.rounds[0].rows(slice(0))])
        for scan, pieces in zip(scans, describe_at(runner, jobs), strict=True)
    ]
    if scans and not scans[0].rounds:
        _settle_viewpoints(runner, scans, added)
    kept, flips = [], []
    for scan, features in zip(scans, added, strict=True):
        assert scan.depths is not None
        many_sided = scan.depths.is_many_sided
        if many_sided or scan.rounds:
            # A map or a model has no single viewpoint, so doubtful patches count from both sides.
            wrong = features.facing < (_SURELY_FACING if many_sided else _SURELY_INSIDE_OUT)
            kept.append(features)
        else:
            wrong = sides(features, scan.depths.viewpoint[None])[0] < 0
            wrong &= wrong.sum() > _GRAZING * len(wrong)
            kept.append(features.rows(~wrong))
        flips.append(_flipped(scan, features.rows(wrong)))
    for scan, features, pieces in zip(scans, kept, describe_at(runner, flips), strict=True):
        scan.rounds.append(Features.joined([features, *pieces]))
