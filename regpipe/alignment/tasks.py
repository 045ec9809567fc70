"""What workers do for an alignment. Poses are between the scans' working frames."""

import hashlib
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.transforms import invert
from regpipe.jobs.cache import Held, held
from regpipe.jobs.tasks import Fragment, Job, Record, Survey
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.verdict.residuals import measure
from regpipe.pipeline.verify import Candidate
from regpipe.pipeline.view import View

_DRIFT = 6.0  # voxels that a pose may be off, where other pairs predict it


@dataclass(frozen=True)
class SurveyScan(Survey):
    """Adds a hash of the points, which is equal for copies whatever their files' formats."""

    def run(self, job: Job) -> Record:
        points = np.ascontiguousarray(self.fragment.prepare(job).scan.points)
        return super().run(job) | {"points_hash": hashlib.sha256(points.data).hexdigest()}


@dataclass(frozen=True)
class DescribeScan:
    """Leaves the scan in the cache, with every round's keypoints, unless it is too small."""

    fragment: Fragment
    voxel: float

    def pipeline(self, job: Job) -> Pipeline:
        return Pipeline(replace(job.config, voxel_size=self.voxel))

    def run(self, job: Job) -> Record:
        pipeline, scan = self.pipeline(job), self.fragment.prepare(job).scan
        with pipeline.runner() as runner, suppress(InputError):
            pipeline.save(runner, scan, job.file(self, ".npz"), job.key)
        return {"stage_seconds": runner.seconds}

    def load(self, job: Job) -> Scan:
        path = job.file(self, ".npz")
        return held(path, lambda: Held(self.pipeline(job).load(path))).scan

    def view(self, job: Job) -> View:
        pipeline, rounds = self.pipeline(job), len(job.config.rounds)
        with pipeline.runner() as runner:
            return pipeline.level(runner, self.load(job), rounds).view(rounds - 1)


@dataclass(frozen=True)
class _PairTask(ABC):
    source: DescribeScan
    target: DescribeScan
    start: tuple[float, ...]

    @abstractmethod
    def _find(
        self, pipeline: Pipeline, runner: Runner, source: Scan, target: Scan, start: np.ndarray
    ) -> tuple[Candidate, Record]: ...

    def run(self, job: Job) -> Record:
        pipeline = self.source.pipeline(job)
        source, target = self.source.load(job), self.target.load(job)
        own, other = source.frame(self.source.voxel), target.frame(self.source.voxel)
        start = own.transform(np.reshape(self.start, (4, 4)), other)
        with pipeline.runner() as runner:
            best, record = self._find(pipeline, runner, source, target, start)
            # Turned round, since Open3D wants an edge's information in the source's frame.
            surfaces = [pipeline.level(runner, scan, 0).cloud.surface for scan in (target, source)]
            fit = runner.timed("verify", measure, *surfaces, invert(best.pose))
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
    """Register a pair as `regpipe register` does. `start` is the pose that the scans came in."""

    def _find(
        self, pipeline: Pipeline, runner: Runner, source: Scan, target: Scan, start: np.ndarray
    ) -> tuple[Candidate, Record]:
        found = pipeline.solve(runner, source, target, Prior(start))
        # The search stops as soon as it is sure. Edges are compared on all keypoints.
        best = pipeline.assess(runner, source, target, Prior(found.transform))
        return best, {"verdict": found.judgement.verdict, "confidence": found.judgement.confidence}


@dataclass(frozen=True)
class Check(_PairTask):
    """Refine and judge the pose that other pairs predict for this one."""

    def _find(
        self, pipeline: Pipeline, runner: Runner, source: Scan, target: Scan, start: np.ndarray
    ) -> tuple[Candidate, Record]:
        return pipeline.assess(runner, source, target, Prior(start, _DRIFT)), {}
