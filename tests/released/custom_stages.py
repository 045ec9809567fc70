"""A user's function for each stage, with the arguments and types of 0.1.0's docs/api.md."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from regpipe.pipeline.describe import Features
from regpipe.pipeline.downsample import Downsampled, Scan, voxels
from regpipe.pipeline.keypoints import Surface
from regpipe.pipeline.match import Matches
from regpipe.pipeline.patches import Neighbourhoods, PatchConfig, ball
from regpipe.pipeline.refine import View
from regpipe.pipeline.verify import Candidate


def _moved(pose, points):
    return points @ pose[:3, :3].T + pose[:3, 3]


def _fitted(sources, targets):
    start, end, pose = sources.mean(0), targets.mean(0), np.eye(4)
    pose[:3, :3] = Rotation.align_vectors(targets - end, sources - start)[0].as_matrix()
    pose[:3, 3] = end - pose[:3, :3] @ start
    return pose


def _explained(matches, pose):
    return np.linalg.norm(_moved(pose, matches.sources) - matches.targets, axis=1) < 3


def downsample(scan: Scan, voxel: float, config) -> Downsampled:
    """The built-in surface, with half of the detail."""
    whole = voxels(scan, voxel, config)
    return Downsampled(whole.surface, whole.detail[::2])


def keypoints(surface: Surface, count: int, seed: int, config) -> np.ndarray:
    return np.random.default_rng(seed).permutation(surface.points)[:count]


def patches(
    surface: Surface, keypoints: np.ndarray, towards: np.ndarray, shape: PatchConfig, config
) -> Neighbourhoods:
    """Balls about the nearest points of the surface."""
    centres = surface.points[KDTree(surface.points).query(keypoints)[1]]
    around = ball(surface, centres, towards, shape, config)
    return Neighbourhoods(surface, centres, around.frames, around.patches)


def describe(around: Neighbourhoods, config) -> Features:
    """Spin images: the surface's points by distance from the axis and by height, in voxels."""
    images = []
    for keypoint, frame in zip(around.keypoints, around.frames, strict=True):
        x, y, height = frame @ (around.surface.points - keypoint).T
        images.append(np.histogram2d(np.hypot(x, y), height, (5, 9), [(0, 10), (-9, 9)])[0].ravel())
    return Features.plain(around, np.sqrt(images))


def match(source: Features, target: Features, config) -> Matches:
    distances, partners = KDTree(target.descriptors).query(source.descriptors)
    rows = np.argsort(distances)
    columns = partners[rows]
    return Matches(
        source.keypoints[rows].astype(np.float64),
        target.keypoints[columns].astype(np.float64),
        source.frames[rows, 2],
        target.frames[columns, 2],
        None,
        1 - distances[rows] / 2,
    )


def estimate(matches: Matches, count: int, seed: int, config) -> list[np.ndarray]:
    """RANSAC on the triples whose sides are equally long in both scans."""
    triples = np.random.default_rng(seed).integers(len(matches.sources), size=(20_000, 3))
    before, after = (
        np.linalg.norm(ends[triples] - ends[np.roll(triples, 1, axis=1)], axis=2)
        for ends in (matches.sources, matches.targets)
    )
    triples = triples[((abs(before - after) < 2) & (before > 5) & (after > 5)).all(1)][:200]
    poses = [_fitted(matches.sources[triple], matches.targets[triple]) for triple in triples]
    return sorted(poses, key=lambda pose: -_explained(matches, pose).sum())[:count]


def refine(
    source: View, target: View, poses: list[np.ndarray], final: bool, config
) -> list[np.ndarray]:
    """Point-to-point ICP."""
    points, tree = source.surface.points[:: 1 if final else 10], KDTree(target.surface.points)

    def refined(pose):
        for reach in np.geomspace(1.5, 0.6, 30) if final else np.geomspace(3, 1.5, 8):
            distances, nearest = tree.query(_moved(pose, points), distance_upper_bound=reach)
            if (near := distances < reach).sum() >= 10:
                pose = _fitted(points[near], tree.data[nearest[near]])
        return pose

    return [refined(pose) for pose in poses]


def verify(
    source: View, target: View, matches: Matches, poses: list[np.ndarray], config
) -> list[Candidate]:
    """Odds from the count of inliers alone."""
    points, tree = source.surface.points[::10], KDTree(target.surface.points)
    candidates = []
    for pose in poses:
        inliers = int(_explained(matches, pose).sum())
        overlap = float(np.mean(tree.query(_moved(pose, points))[0] < 1))
        candidates.append(Candidate(pose, inliers - 15.0, overlap, 0.0, 1.0, inliers))
    return candidates
