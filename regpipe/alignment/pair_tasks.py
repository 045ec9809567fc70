"""What workers do with a pair of scans. Poses are between the scans' working frames."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from regpipe.alignment.tasks import DescribeScan, KeepRealPoints
from regpipe.geometry.motion_model import freedom
from regpipe.geometry.transforms import invert
from regpipe.io import Cloud
from regpipe.io.contents import Contents
from regpipe.jobs.tasks import Job, Record
from regpipe.pipeline import fine
from regpipe.pipeline.conversion import convert
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.search.solution import Solution
from regpipe.pipeline.verdict.precision import real_rmse
from regpipe.pipeline.verdict.residuals import measure

_DRIFT = 6.0  # voxels that a pose may be off, where other pairs predict it


def flat(pose: np.ndarray) -> tuple[float, ...]:
    return tuple(pose.ravel().tolist())


@dataclass(frozen=True)
class _TwoScans:
    source: DescribeScan
    target: DescribeScan
    start: tuple[float, ...]


@dataclass(frozen=True)
class _PairTask(_TwoScans, ABC):
    """Gives an edge."""

    @abstractmethod
    def _find(self, job: Job, runner: Runner, start: np.ndarray) -> tuple[Prior, Solution | None]:
        """The pose to assess, and the search that it came from."""

    def run(self, job: Job) -> Record:
        pipeline, record = self.source.pipeline(job), Record()
        source, target = self.source.load(job), self.target.load(job)
        own, other = source.frame(self.source.voxel), target.frame(self.source.voxel)
        with pipeline.runner() as runner:
            start = own.transform(np.reshape(self.start, (4, 4)), other)
            prior, found = self._find(job, runner, start)
            # A search stops as soon as it is sure. Edges are compared on all keypoints.
            best = pipeline.assess(runner, source, target, prior)
            # Turned round, since Open3D wants an edge's information in the source's frame.
            surfaces = [pipeline.level(runner, scan, 0).cloud.surface for scan in (target, source)]
            fit = runner.timed("verify", measure, *surfaces, invert(best.pose))
        if found:
            record = {
                "verdict": found.judgement.verdict,
                "confidence": found.judgement.confidence,
                "alternatives": [own.pose(t, other).tolist() for t, _ in found.alternatives],
            }
        return record | {
            "pose": best.pose.tolist(),
            "log_odds": best.log_odds,
            "overlap": best.overlap,
            "rmse": fit.rmse,
            "shared_points": fit.overlap * len(surfaces[0].points),
            "information": fit.information.tolist(),
            "stage_seconds": runner.seconds,
        }


@dataclass(frozen=True)
class Search(_PairTask):
    """Register a pair at the set's voxel size. `start` is the pose that the scans came in."""

    def _solve(self, job: Job, runner: Runner, prior: Prior) -> Solution:
        scans = self.source.load(job), self.target.load(job)
        return self.source.pipeline(job).solve(runner, *scans, prior)

    def _find(self, job: Job, runner: Runner, start: np.ndarray) -> tuple[Prior, Solution]:
        found = self._solve(job, runner, Prior(start))
        return Prior(found.transform), found


@dataclass(frozen=True)
class Confirm(Search):
    """Register a pair as `regpipe register --init` does."""

    reach: float  # voxels that `start` may be off

    def _solve(self, job: Job, runner: Runner, prior: Prior) -> Solution:
        return super()._solve(job, runner, prior._replace(reach=self.reach))


@dataclass(frozen=True)
class Register(Search):
    """Register a pair as `regpipe register` does: from its files, at its own voxel sizes."""

    def _solve(self, job: Job, runner: Runner, prior: Prior) -> Solution:
        pipeline, config = Pipeline(job.config), job.config
        source, target = (end.fragment.prepare(job).scan for end in (self.source, self.target))
        scans = convert(source, target, config.downsample.cells, config.motion)
        start = Prior(scans.inner(prior.matrix), motion=scans.motion)
        with pipeline.runner() as own:
            found = pipeline.solve(own, scans.source, scans.target, start)
        runner.seconds.update(own.seconds)
        return Solution(scans.outer(found.transform), found.judgement)


@dataclass(frozen=True)
class Check(_PairTask):
    """Refine and judge the pose that other pairs predict for this one."""

    def _find(self, job: Job, runner: Runner, start: np.ndarray) -> tuple[Prior, None]:
        return Prior(start, _DRIFT), None


@dataclass(frozen=True)
class Fit(_TwoScans):
    """The pose near `start` that the pair's real points ask for, if they meet."""

    def run(self, job: Job) -> Record:
        started, views = time.perf_counter(), (self.source.view(job), self.target.view(job))
        found = fine.settle(*views, np.reshape(self.start, (4, 4)), freedom(job.config.motion))
        fitted = found and {"pose": found.pose.tolist(), "covariance": found.covariance.tolist()}
        return (fitted or {}) | {"stage_seconds": {"refine": time.perf_counter() - started}}


@dataclass(frozen=True)
class Inspect(_TwoScans):
    """How well a pair agrees at `start`."""

    def run(self, job: Job) -> Record:
        started, pose = time.perf_counter(), np.reshape(self.start, (4, 4))
        source, target = self.source.view(job), self.target.view(job)
        sample = KeepRealPoints(self.source).read(job, "sample")
        shared = measure(source.surface, target.surface, pose)
        real = replace(source, contents=Contents(sample, Cloud(sample)))
        return {
            "overlap": shared.overlap,
            "information": shared.information.tolist(),
            "residual": real_rmse(real, target, pose),
            "stage_seconds": {"verify": time.perf_counter() - started},
        }
