"""The units of work that workers run. A task's repr holds all that its result depends on."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from cachetools import LRUCache

from regpipe.datasets.fragments import read_arrays, read_fragment
from regpipe.evaluation import metrics
from regpipe.evaluation.features import save_features
from regpipe.geometry.transforms import invert, random_pose, transform_points
from regpipe.geometry.voxels import middle_and_reach
from regpipe.jobs.provenance import file_hash, text_hash
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.scan import Scan

FORMAT_VERSION = 1
DISTANCE_FACTORS = np.arange(1, 21) / 10  # of the inlier distance, for the recall's curve
_SHIFT = 2.0  # along each axis at most, in a scan's median distances from its middle
_MEMORY = 500e6  # bytes of scans that a worker keeps
_DESCRIBED = 6e6  # bytes that a scan's descriptors add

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
    def of(cls, path: Path, seed: int | None = None) -> "Fragment":
        return cls(path.absolute(), file_hash(path), seed)

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that a method gets, and the pose that took them there from the file's."""
        points = read_fragment(self.path)
        if self.seed is None:
            return points, np.eye(4)
        rng = np.random.default_rng([self.seed, int(self.content, 16)])
        pose = random_pose(rng, _SHIFT * middle_and_reach(points)[1])
        return transform_points(pose, points), pose


def as_stored(
    transform: np.ndarray, source_pose: np.ndarray, target_pose: np.ndarray
) -> np.ndarray:
    """A transform between two moved fragments, as one between their files' frames."""
    return invert(target_pose) @ transform @ source_pose


class _Prepared(NamedTuple):
    scan: Scan
    pose: np.ndarray


class _Recent(threading.local):
    """Scans keep their descriptors. Describing changes a scan, so threads do not share them."""

    def __init__(self) -> None:
        self.scans: LRUCache[tuple[str, Fragment], _Prepared] = LRUCache(
            _MEMORY, lambda held: min(held.scan.points.nbytes + _DESCRIBED, _MEMORY)
        )


_RECENT = _Recent()


def prepare(job: Job, fragment: Fragment) -> _Prepared:
    if (job.key, fragment) not in _RECENT.scans:
        points, pose = fragment.load()
        _RECENT.scans[job.key, fragment] = _Prepared(Pipeline(job.config).prepare(points), pose)
    return _RECENT.scans[job.key, fragment]


@dataclass(frozen=True)
class Register:
    source: Fragment
    target: Fragment

    def run(self, job: Job) -> Record:
        source, target = prepare(job, self.source), prepare(job, self.target)
        result = Pipeline(job.config).register(source.scan, target.scan)
        transform = as_stored(result.transform, source.pose, target.pose)
        return result.to_json() | {"transform": transform.tolist()}


@dataclass(frozen=True)
class Survey:
    fragment: Fragment

    def run(self, job: Job) -> Record:
        scan = prepare(job, self.fragment).scan
        return {"voxel": scan.voxel, "finest": scan.finest_voxel, "middle": scan.middle.tolist()}


@dataclass(frozen=True)
class Describe:
    """Leaves the features in the cache, in the frame of the fragment's file."""

    fragment: Fragment
    count: int
    voxel: float

    def run(self, job: Job) -> Record:
        scan, pose = prepare(job, self.fragment)
        features = Pipeline(job.config).describe(scan, self.count, self.voxel)
        stored = features._replace(
            keypoints=transform_points(invert(pose), features.keypoints),
            frames=features.frames @ pose[:3, :3],
        )
        save_features(job.file(self, ".npz"), stored, self.voxel, job.key)
        return {}


@dataclass(frozen=True)
class Match:
    """Inlier ratios, for each count of keypoints and each of `DISTANCE_FACTORS`."""

    source: Describe
    target: Describe
    reference: tuple[float, ...]
    distance: float
    counts: tuple[int, ...]

    def run(self, job: Job) -> Record:
        (sources, source_descriptors), (targets, target_descriptors) = (
            read_arrays(job.file(end, ".npz"), "keypoints", "descriptors")
            for end in (self.source, self.target)
        )
        reference, distances = np.reshape(self.reference, (4, 4)), self.distance * DISTANCE_FACTORS
        ratios = []
        for count in self.counts:  # keypoints are in random order, so the first few are a sample
            i, j = metrics.mutual_matches(source_descriptors[:count], target_descriptors[:count])
            ratios.append(
                metrics.inlier_ratios(sources[i], targets[j], reference, distances).tolist()
            )
        return {"inlier_ratios": ratios}
