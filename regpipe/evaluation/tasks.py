"""What workers do for a benchmark."""

from dataclasses import dataclass

import numpy as np

from regpipe.evaluation import metrics
from regpipe.geometry.transforms import invert, transform_points
from regpipe.io.npz import read_arrays
from regpipe.jobs.tasks import Fragment, Job, Record
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.stored import save_features

DISTANCE_FACTORS = np.arange(1, 21) / 10  # of the inlier distance, for the recall's curve


def as_stored(
    transform: np.ndarray, source_pose: np.ndarray, target_pose: np.ndarray
) -> np.ndarray:
    """A transform between two moved fragments, as one between their files' frames."""
    return invert(target_pose) @ transform @ source_pose


@dataclass(frozen=True)
class Register:
    source: Fragment
    target: Fragment

    def run(self, job: Job) -> Record:
        source, target = self.source.prepare(job), self.target.prepare(job)
        result = Pipeline(job.config).register(source.scan, target.scan)
        transform = as_stored(result.transform, source.pose, target.pose)
        return result.to_json() | {"transform": transform.tolist()}


@dataclass(frozen=True)
class Describe:
    """Leaves the features in the cache, in the frame of the fragment's file."""

    fragment: Fragment
    count: int
    voxel: float

    def run(self, job: Job) -> Record:
        scan, pose = self.fragment.prepare(job)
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
