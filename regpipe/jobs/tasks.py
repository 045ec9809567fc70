"""The units of work that workers run. A task's repr holds all that its result depends on."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from regpipe.datasets.fragments import read_contents
from regpipe.geometry.motion_model import Motion, constrained, is_upright
from regpipe.geometry.transforms import random_pose, transform_points
from regpipe.geometry.voxels import middle_and_reach
from regpipe.io.contents import Contents
from regpipe.jobs.cache import Held, held
from regpipe.jobs.provenance import file_hash, text_hash
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.scan import survey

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
    # They take its axes to a set's unit, after which what the file states no longer holds.
    factors: tuple[float, ...] | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, path: Path, seed: int | None = None) -> Fragment:
        return cls(path.absolute(), file_hash(path), seed)

    def read(self) -> Contents:
        return read_contents(self.path)

    def load(self, motion: Motion = "rigid") -> tuple[Contents, np.ndarray]:
        """The scan that a method gets, and the pose that took it there from the file's frame."""
        contents = self.read()
        if self.factors:
            contents = contents.scaled(np.array(self.factors)).without_unit()
        if self.seed is None:
            return contents, np.eye(4)
        rng = np.random.default_rng([self.seed, int(self.content, 16)])
        middle, reach = middle_and_reach(contents.points)
        pose = random_pose(rng, _SHIFT * reach)
        if is_upright(motion):
            pose = constrained(motion, pose, middle)
        return contents.moved(partial(transform_points, pose)), pose

    def prepare(self, job: Job) -> Held:
        def read() -> Held:
            contents, pose = self.load(job.config.motion)
            return Held(survey(contents.points, job.config.downsample.cells, contents), pose)

        return held((job.key, self), read)


@dataclass(frozen=True)
class Survey:
    fragment: Fragment

    def run(self, job: Job) -> Record:
        scan = self.fragment.prepare(job).scan
        return {"voxel": scan.voxel, "finest": scan.finest_voxel, "middle": scan.middle.tolist()}
