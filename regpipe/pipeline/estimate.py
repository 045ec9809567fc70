"""Stage: distinct candidate poses, from groups of matches that agree with each other."""

import math
from dataclasses import dataclass

import numpy as np

from regpipe.config import require_positive
from regpipe.dependencies import import_open3d
from regpipe.geometry.jit import kernel
from regpipe.geometry.transforms import nearest_rotation, rigid, transform_points
from regpipe.open3d_state import open3d_call
from regpipe.pipeline.match import Matches
from regpipe.pipeline.stage import StageConfig

INLIER_DISTANCE = 3.0  # voxels
_SAME_TURN = 1 + 2 * math.cos(math.radians(40))  # the trace of two rotations' difference
_RANSAC_GROUP = 6  # a smaller group has nothing to outvote an outlier with
_CORE = 0.4  # of the best partner's agreement with the others: what a group's member needs
_EXPLAINED = 1.5 * INLIER_DISTANCE  # voxels: a match this close to a pose leads no further group
_AXIS_LEVER = 30.0  # voxels squared: how much a match's own rotation counts beside its position


@dataclass(frozen=True)
class EstimateConfig(StageConfig):
    method: str = "consistency"
    same_length: float = 2.5  # voxels that two matches may stretch: keypoints never coincide
    group: int = 40  # matches that RANSAC gets: its cost grows with them
    iterations: int = 30  # of RANSAC on a group, in which most matches are right

    def __post_init__(self) -> None:
        require_positive(self, "same_length", "group", "iterations")


@kernel
def _compatible(rows: np.ndarray, turned: bool, same_length: float, graph: np.ndarray) -> None:
    """Mark the pairs of matches that one rigid motion could explain.

    `rows` is (15, K): source, target, then the rotation; or, unless `turned`, both axes.
    """
    for a in range(rows.shape[1]):
        for b in range(rows.shape[1]):
            sx, sy, sz = rows[0, b] - rows[0, a], rows[1, b] - rows[1, a], rows[2, b] - rows[2, a]
            tx, ty, tz = rows[3, b] - rows[3, a], rows[4, b] - rows[4, a], rows[5, b] - rows[5, a]
            before = math.sqrt(sx * sx + sy * sy + sz * sz)
            after = math.sqrt(tx * tx + ty * ty + tz * tz)
            first = rows[6, a] * rows[6, b] + rows[7, a] * rows[7, b] + rows[8, a] * rows[8, b]
            second = rows[9, a] * rows[9, b] + rows[10, a] * rows[10, b] + rows[11, a] * rows[11, b]
            third = (
                rows[12, a] * rows[12, b] + rows[13, a] * rows[13, b] + rows[14, a] * rows[14, b]
            )
            # The two matches' mean rotation must take the one step to the other.
            x = (rows[6, a] + rows[6, b]) * sx + (rows[7, a] + rows[7, b]) * sy
            y = (rows[9, a] + rows[9, b]) * sx + (rows[10, a] + rows[10, b]) * sy
            z = (rows[12, a] + rows[12, b]) * sx + (rows[13, a] + rows[13, b]) * sy
            x += (rows[8, a] + rows[8, b]) * sz - tx - tx
            y += (rows[11, a] + rows[11, b]) * sz - ty - ty
            z += (rows[14, a] + rows[14, b]) * sz - tz - tz
            slack = np.float32(5) + np.float32(0.6) * before
            posed = (first + second + third > np.float32(_SAME_TURN)) & (
                x * x + y * y + z * z < slack * slack
            )
            agree = posed if turned else abs(first - second) < np.float32(0.25)
            apart = min(before, after) > np.float32(0.5)  # a keypoint cannot vouch for itself
            graph[a, b] = agree & apart & (abs(before - after) < np.float32(same_length))


def _graph(matches: Matches, same_length: float) -> np.ndarray:
    count = len(matches.sources)
    if matches.rotations is None:
        turns = np.hstack([matches.source_axes, matches.target_axes, np.zeros((count, 3))])
    else:
        turns = matches.rotations.reshape(count, 9)
    rows = np.ascontiguousarray(np.hstack([matches.sources, matches.targets, turns]).T, np.float32)
    graph = np.empty((count, count), np.uint8)
    _compatible(rows, matches.rotations is not None, same_length, graph)
    return graph


def inliers(matches: Matches, pose: np.ndarray, distance: float = INLIER_DISTANCE) -> np.ndarray:
    """A mask of the matches that a pose explains."""
    offsets = transform_points(pose, matches.sources) - matches.targets
    close = np.einsum("ij,ij->i", offsets, offsets) < distance**2
    if matches.rotations is None:
        return close
    return close & (matches.rotations.reshape(-1, 9) @ pose[:3, :3].ravel() > _SAME_TURN)


def _ransac(matches: Matches, group: np.ndarray, iterations: int) -> np.ndarray | None:
    """Open3D scores each hypothesis against the whole clouds, so it gets only the group."""
    o3d = import_open3d()
    registration, utility = o3d.pipelines.registration, o3d.utility
    result = registration.registration_ransac_based_on_correspondence(
        o3d.geometry.PointCloud(utility.Vector3dVector(matches.sources[group])),
        o3d.geometry.PointCloud(utility.Vector3dVector(matches.targets[group])),
        utility.Vector2iVector(np.repeat(np.arange(len(group), dtype=np.int32), 2).reshape(-1, 2)),
        INLIER_DISTANCE,
        checkers=[registration.CorrespondenceCheckerBasedOnDistance(INLIER_DISTANCE / 2)],
        criteria=registration.RANSACConvergenceCriteria(iterations, 0.999),
    )
    # It returns identity where it finds nothing.
    return np.array(result.transformation) if result.fitness > 0 else None


def _refit(matches: Matches, group: np.ndarray) -> np.ndarray:
    """Weighted least squares. The matches' own rotations settle what their positions cannot."""
    weights = matches.weights[group] + 0.05
    sources, targets = matches.sources[group], matches.targets[group]
    start, end = weights @ sources / weights.sum(), weights @ targets / weights.sum()
    products = (targets - end).T * weights @ (sources - start)
    if matches.rotations is not None:
        products += _AXIS_LEVER * (weights @ matches.rotations[group].reshape(-1, 9)).reshape(3, 3)
    rotation = nearest_rotation(products)
    return rigid(rotation, end - rotation @ start)


@kernel
def _support(
    graph: np.ndarray, weights: np.ndarray, found: np.ndarray, support: np.ndarray
) -> None:
    """For each match: its partners' weight, each by how many of the others it agrees with too."""
    for a in range(len(graph)):
        count = 0
        for b in range(len(graph)):
            found[count] = b
            count += graph[a, b]
        judges = min(count, 24)  # matches are sorted, so these are the most distinctive
        total = 0.0
        for n in range(count):
            shared = 0
            for m in range(judges):
                shared += graph[found[m], found[n]]
            total += weights[found[n]] * (shared + 1) / judges
        support[a] = (total + weights[a]) * (0.3 + weights[a]) ** 0.5


def consistency(
    matches: Matches, count: int, seed: int, config: EstimateConfig
) -> list[np.ndarray]:
    """Up to `count` poses, from the matches whose partners agree most (as in SC2-PCR)."""
    graph = _graph(matches, config.same_length)
    support = np.empty(len(graph))
    _support(graph, matches.weights, np.empty(len(graph) + 1, np.int64), support)
    poses: list[np.ndarray] = []
    with open3d_call(seed):
        while len(poses) < count and support[leader := int(support.argmax())] >= 0:
            partners = np.flatnonzero(graph[leader])[: 4 * config.group]
            shared = graph[partners][:, partners] @ matches.weights[partners]
            order = np.argsort(-shared, kind="stable")[: config.group]
            group = np.r_[leader, partners[order[shared[order] >= _CORE * shared.max(initial=0)]]]
            support[group] = -1
            is_large = len(group) >= _RANSAC_GROUP
            if is_large and (pose := _ransac(matches, group, config.iterations)) is not None:
                agreed = np.flatnonzero(inliers(matches, pose))
                group = agreed if len(agreed) >= 3 else group
            poses.append(_refit(matches, group))
            support[inliers(matches, poses[-1], _EXPLAINED)] = -1
    return poses


def ransac(matches: Matches, count: int, seed: int, config: EstimateConfig) -> list[np.ndarray]:
    """Open3D's RANSAC on all matches, with no filter."""
    with open3d_call(seed):
        pose = _ransac(matches, np.arange(len(matches.sources)), 100_000)
    return [] if pose is None else [pose]


METHODS = {"consistency": consistency, "ransac": ransac}
