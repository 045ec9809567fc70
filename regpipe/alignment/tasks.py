"""What workers do with one scan."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.voxels import scattered
from regpipe.io import atomic_path
from regpipe.io.contents import Contents
from regpipe.io.npz import read_arrays
from regpipe.io.scan import load_contents
from regpipe.io.stations import StationPath
from regpipe.jobs.cache import Held, held
from regpipe.jobs.tasks import Fragment, Job, Record, Survey
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import level_of
from regpipe.pipeline.view import View

_SAMPLE = 4000  # real points of a scan, on which residuals are measured


@dataclass(frozen=True)
class StationFragment(Fragment):
    number: int

    def read(self) -> Contents:
        return load_contents(StationPath(self.path, self.number))


@dataclass(frozen=True)
class SurveyScan(Survey):
    """Adds a hash of the points, which is equal for copies whatever their files' formats."""

    def run(self, job: Job) -> Record:
        points = np.ascontiguousarray(self.fragment.prepare(job).scan.points)
        return super().run(job) | {"points_hash": hashlib.sha256(points.data).hexdigest()}


@dataclass(frozen=True)
class KeepRealPoints:
    """Leaves what a described scan lacks: a sample of its points, and the weights of its detail."""

    scan: DescribeScan

    def run(self, job: Job) -> Record:
        scan = self.scan.fragment.prepare(job).scan
        with self.scan.pipeline(job).runner() as runner:
            cloud = level_of(runner, scan, self.scan.voxel).cloud
        counts = np.ones(len(cloud.detail)) if cloud.counts is None else cloud.counts
        sample = scan.points[scattered(len(scan.points), _SAMPLE)]
        with atomic_path(job.file(self, ".npz")) as temporary:
            np.savez(temporary, counts=counts.astype(np.uint32), sample=sample)
        return {}

    def read(self, job: Job, name: str) -> np.ndarray:
        return read_arrays(job.file(self, ".npz"), name)[0].astype(np.float64)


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
            KeepRealPoints(self).run(job)
        return {"stage_seconds": runner.seconds}

    def load(self, job: Job) -> Scan:
        path, pipeline = job.file(self, ".npz"), self.pipeline(job)

        def read() -> Held:
            scan, counts = pipeline.load(path), KeepRealPoints(self).read(job, "counts")
            with pipeline.runner() as runner:
                level = level_of(runner, scan, self.voxel)
            detail = level.frame.to_working(scan.points)
            level.cloud = Downsampled(level.cloud.surface, detail, counts)
            return Held(scan)

        return held(path, read).scan

    def view(self, job: Job) -> View:
        pipeline, rounds = self.pipeline(job), len(job.config.rounds)
        with pipeline.runner() as runner:
            return pipeline.level(runner, self.load(job), rounds).view(rounds - 1)
