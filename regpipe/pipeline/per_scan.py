"""The per-scan half of the graph: downsample, keypoints, patches, describe."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from regpipe.geometry.viewpoints import DepthMap, Viewpoints, depth_map, find_viewpoints
from regpipe.pipeline.config import ROUNDS
from regpipe.pipeline.describe import Features, patch_shape
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.runner import Runner
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.view import View, sides, vote_on_viewpoint

FEWEST_CELLS = 30
_CHUNK = {"cpu": 64, "cuda": 4096}  # keypoints a task
_MOST_KEYPOINTS = 30_000
_INSIDE_OUT = -1.5  # log odds below which a patch is also described from its other side


@dataclass
class Progress:
    """One scan at one voxel size. What a round adds depends on this scan alone."""

    cloud: Downsampled
    viewpoints: Viewpoints | None = None
    depths: DepthMap | None = None
    rounds: list[Features] = field(default_factory=list)
    described: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def view(self, last_round: int) -> View:
        assert self.depths is not None
        return View(self.cloud, self.depths, Features.joined(self.rounds[: last_round + 1]))


Job = tuple[Progress, np.ndarray, np.ndarray]  # keypoints, and the way that each axis should point


def start(runner: Runner, scan: Scan, voxel: float) -> Progress:
    key = voxel, runner.config, runner.stages
    if key not in scan.cache:
        scan.cache.setdefault(key, Progress(runner.stage("downsample", scan, voxel)))
    return scan.cache[key]


def describe_at(runner: Runner, jobs: Sequence[Job]) -> list[list[Features]]:
    """Each job's features, in pieces. All jobs' pieces share the threads."""
    shape, size = patch_shape(runner.config.describe), _CHUNK[runner.config.describe.device]

    def run(task: tuple[int, int]) -> Features:
        progress, keypoints, towards = jobs[task[0]]
        piece = slice(task[1], task[1] + size)
        surface = progress.cloud.surface
        around = runner.stage("patches", surface, keypoints[piece], towards[piece], shape)
        return runner.stage("describe", around)

    tasks = [
        (job, first) for job in range(len(jobs)) for first in range(0, len(jobs[job][1]), size)
    ]
    pieces: list[list[Features]] = [[] for _ in jobs]
    for (job, _), features in zip(tasks, runner.map(run, tasks), strict=True):
        pieces[job].append(features)
    return pieces


def _next_job(runner: Runner, progress: Progress) -> Job:
    surface = progress.cloud.surface
    # A map needs as many keypoints to an area as the scan that is sought in it.
    areas = max(1, round(len(surface.points) / runner.config.downsample.cells - 0.25))
    count = min(ROUNDS[len(progress.rounds)].keypoints * areas, _MOST_KEYPOINTS)
    keypoints = runner.stage("keypoints", surface, count, runner.config.seed)[progress.described :]
    progress.described += len(keypoints)
    if progress.viewpoints is None:
        progress.viewpoints = runner.timed("patches", find_viewpoints, surface)
    eye = progress.depths.viewpoint if progress.depths else progress.viewpoints.places[0]
    return progress, keypoints, eye - keypoints


def advance(runner: Runner, scans: Sequence[Progress], to_round: int) -> None:
    """Describe the keypoints that a round adds, in the scans that do not have them yet."""
    unique = sorted({id(scan): scan for scan in scans}.items())
    with ExitStack() as locks:  # A caller's threads may share a scan.
        for _, scan in unique:
            locks.enter_context(scan.lock)
        _add_round(runner, [scan for _, scan in unique if len(scan.rounds) == to_round])


def _add_round(runner: Runner, behind: list[Progress]) -> None:
    jobs = runner.map(lambda scan: _next_job(runner, scan), behind)
    flips: list[Job] = []
    for scan, pieces in zip(behind, describe_at(runner, jobs), strict=True):
        features = Features.joined(pieces) if pieces else scan.rounds[0].rows(np.arange(0))
        if scan.depths is None:
            assert scan.viewpoints is not None
            eye = vote_on_viewpoint(scan.viewpoints, features)
            scan.depths = runner.timed("patches", depth_map, scan.cloud.surface, eye)
            wrong = sides(features, eye[None])[0] < 0
            # A few patches at grazing angles are not worth a second pass.
            wrong &= wrong.mean() > 0.1
            kept = features.rows(~wrong)
        else:
            # A map or a model has no single viewpoint.
            wrong, kept = features.facing < _INSIDE_OUT, features
        scan.rounds.append(kept)
        flips.append((scan, features.keypoints[wrong], -features.frames[wrong, 2]))
    for scan, pieces in zip(behind, describe_at(runner, flips), strict=True):
        scan.rounds[-1] = Features.joined([scan.rounds[-1], *pieces])
