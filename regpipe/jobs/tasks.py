"""The units of work that workers run. A task's repr holds all that its result depends on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from regpipe.datasets.fragments import read_fragment
from regpipe.geometry.transforms import random_pose, transform_points
from regpipe.geometry.voxels import middle_and_reach
from regpipe.jobs.cache import Held, held
from regpipe.jobs.provenance import file_hash, text_hash
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.graph import Pipeline

FORMAT_VERSION = 1
_SHIFT = 2.0  # along each axis at most, in a scan's median distances from its middle

Record = dict[str, Any]  # JSON


@dataclass(frozen=True)
class Job:
    """What the tasks of one batch share."""

    config: PipelineConfig
    key: str  # the config's `pipeline_key`
    cache: Path

    def file(self, task: object, suffix: str) -> Path:
        return self.cache / self.key / f"{text_hash((FORMAT_VERSION, task))}{suffix}"


class Task(Protocol):
    def run(self, job: Job) -> Record: ...


@dataclass(frozen=True)
class Fragment:
    path: Path = field(repr=False)
    content: str
    seed: int | None  # of its random pose; None leaves it as stored

    @classmethod
    def of(cls, path: Path, seed: int | None = None) -> Fragment:
        return cls(path.absolute(), file_hash(path), seed)

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that a method gets, and the pose that took them there from the file's."""
        points = read_fragment(self.path)
        if self.seed is None:
            return points, np.eye(4)
        rng = np.random.default_rng([self.seed, int(self.content, 16)])
        pose = random_pose(rng, _SHIFT * middle_and_reach(points)[1])
        return transform_points(pose, points), pose

    def prepare(self, job: Job) -> Held:
        def read() -> Held:
            points, pose = self.load()
            return Held(Pipeline(job.config).prepare(points), pose)

        return held((job.key, self), read)


@dataclass(frozen=True)
class Survey:
    fragment: Fragment

    def run(self, job: Job) -> Record:
        scan = self.fragment.prepare(job).scan
        return {"voxel": scan.voxel, "finest": scan.finest_voxel, "middle": scan.middle.tolist()}
