"""What workers do for an alignment. Lengths are in voxels from each scan's middle."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from regpipe.alignment.stored import load_described, save_described
from regpipe.evaluation.tasks import Fragment, Job, Record, prepare
from regpipe.geometry.transforms import invert
from regpipe.pipeline import per_scan, residuals
from regpipe.pipeline.config import choose_stages
from regpipe.pipeline.refine import approach
from regpipe.pipeline.runner import Runner
from regpipe.pipeline.search import solve
from regpipe.pipeline.verify import Candidate
from regpipe.pipeline.view import View


class _Staged(ABC):
    """A task that calls the pipeline's stages. Its record has the time that each took."""

    def run(self, job: Job) -> Record:
        with Runner(job.config, choose_stages(job.config, {})) as runner:
            return self._run(job, runner) | {"stage_seconds": runner.seconds}

    @abstractmethod
    def _run(self, job: Job, runner: Runner) -> Record: ...


@dataclass(frozen=True)
class DescribeScan(_Staged):
    """Leaves the scan in the cache, with every round's keypoints, unless it is too small."""

    fragment: Fragment
    voxel: float

    def _run(self, job: Job, runner: Runner) -> Record:
        scan = per_scan.start(runner, prepare(job, self.fragment).scan, self.voxel)
        if len(scan.cloud.surface.points) < per_scan.FEWEST_CELLS:
            return {}
        for number in range(len(job.config.rounds)):
            per_scan.advance(runner, [scan], number)
        save_described(job.file(self, ".npz"), scan)
        return {}

    def load(self, job: Job) -> per_scan.Progress:
        return load_described(job.file(self, ".npz"))

    def view(self, job: Job) -> View:
        return self.load(job).view(len(job.config.rounds) - 1)


def _likeliest(runner: Runner, source: View, target: View, poses: list[np.ndarray]) -> Candidate:
    matches = runner.stage("match", source.features, target.features)
    checked: list[Candidate] = runner.stage("verify", source, target, matches, poses)
    return max(checked, key=lambda candidate: candidate.log_odds)


def _link(runner: Runner, source: View, target: View, pose: np.ndarray, best: Candidate) -> Record:
    # The pair is turned round, since Open3D wants an edge's information in the source's frame.
    surfaces = target.surface, source.surface
    fit = runner.timed("verify", residuals.measure, *surfaces, invert(pose), 1.0, np.zeros(3))
    return {
        "pose": pose.tolist(),
        "log_odds": best.log_odds,
        "overlap": best.overlap,
        "rmse": fit.rmse,
        "shared_points": fit.overlap * len(target.surface.points),
        "information": fit.information.tolist(),
    }


@dataclass(frozen=True)
class Search(_Staged):
    """Register a pair as `regpipe register` does. `start` is the pose that the scans came in."""

    source: DescribeScan
    target: DescribeScan
    start: tuple[float, ...]

    def _run(self, job: Job, runner: Runner) -> Record:
        start = np.reshape(self.start, (4, 4))
        found = solve(runner, self.source.load(job), self.target.load(job), start, True)
        views = self.source.view(job), self.target.view(job)
        # The search stops as soon as it is sure. Links are compared on all keypoints.
        best = _likeliest(runner, *views, [found.pose])
        return _link(runner, *views, found.pose, best) | found.judgement._asdict()


@dataclass(frozen=True)
class Check(_Staged):
    """Refine and judge the pose that other pairs predict for this one."""

    source: DescribeScan
    target: DescribeScan
    start: tuple[float, ...]

    def _run(self, job: Job, runner: Runner) -> Record:
        views = self.source.view(job), self.target.view(job)
        near = runner.timed("refine", approach, *views, np.reshape(self.start, (4, 4)))[:2]
        best = _likeliest(runner, *views, runner.stage("refine", *views, near, False))
        (pose,) = runner.stage("refine", *views, [best.pose], True)
        return _link(runner, *views, pose, best)
