"""The pose that colour picks from those that shape allows.

Colour never rejects a pose by itself: scans from unlike sensors disagree under the right one too.
"""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.adjustment import adjust
from regpipe.geometry.contact import contact, dot
from regpipe.geometry.gaps import Gaps
from regpipe.geometry.grid import nearest
from regpipe.geometry.motions import screw, weakest_motion
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.colour.features import pattern_features
from regpipe.pipeline.colour.tones import Tones, channels, tones
from regpipe.pipeline.fine import Fine
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.poses import SAME_POSE, distinct, moments

_KEYPOINTS = 300, 5000  # of the source, on both its sides, and of the target
_PROPOSALS = 12
_SAMPLE = 2500  # cells
_PASSES = 10
_MET = 0.8  # voxels
_AT_A_RIM = 30.0  # times the variance
_FEWEST = 150  # shared cells
_PATCH = 25.0  # cells whose tones count as one observation
_ALIKE = 0.55  # the least correlation that is no accident
_SURE = 5.0  # standard deviations of a correlation above none
_AHEAD = 0.5  # of another pose's disagreement, the most that the winner may have
_NOISE = 0.02  # disagreement that sampling alone leaves
_CONTRADICTED = 0.15  # conflict


class Coloured(NamedTuple):
    fit: Fine
    correlation: float
    deviations: float


class _Painted:
    def __init__(self, pair: Pair, own: Tones, other: Tones) -> None:
        self.pair, self.other, (source, self.target) = pair, other, pair.surfaces
        chosen = scattered(len(source.points), _SAMPLE)
        self.points = source.points[chosen].astype(float)
        self.own, self.cells = (
            Tones._make(part[chosen] for part in own),
            len(source.points) / len(chosen),
        )

    def _meet(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The sample's shared cells, their partners, the steps to those, and the pattern there."""
        moved = transform_points(pose, self.points)
        met = contact(self.target.grid, self.target.normals, moved, 1.5)
        shared = np.flatnonzero(met.near & (met.aside < 1))
        partners = met.partners[shared]
        steps = self.target.points[partners] - moved[shared]
        pattern = self.other.pattern[partners] - dot(self.other.gradients[partners], steps[:, None])
        return shared, partners, steps, pattern

    def gaps(self, pose: np.ndarray) -> Gaps:
        """Across the surface, and along it for each channel."""
        shared, partners, steps, pattern = self._meet(pose)
        own, normals = self.own.pattern[shared], self.target.normals[partners]
        differences = own * pattern.std(axis=0) / own.std(axis=0).clip(1e-9) - pattern
        slopes = self.other.gradients[partners]
        steep = np.linalg.norm(slopes, axis=2).clip(1e-3)
        is_inner = self.own.is_inner[shared] & self.other.is_inner[partners]
        noise = differences.var(axis=0) * np.where(is_inner, 1, _AT_A_RIM)[:, None]
        heights = dot(steps, normals)
        return Gaps(
            np.r_[self.points[shared], np.repeat(self.points[shared], own.shape[1], axis=0)],
            np.r_[normals, (slopes / steep[..., None]).reshape(-1, 3)] @ pose[:3, :3],
            np.r_[heights, (differences / steep).ravel()],
            np.r_[np.full(len(shared), heights.var()), (noise / steep**2).ravel()],
        )

    def refined(self, pose: np.ndarray) -> Coloured | None:
        for _ in range(_PASSES):
            if len(self._meet(pose)[0]) * self.cells < _FEWEST:
                return None
            step = adjust(self.gaps(pose), 0.0, 1, self.pair.prior.free)
            pose = self.pair.prior.held(pose @ screw(np.zeros(3), step.motion))
        shared, partners, _, pattern = self._meet(pose)
        both = (
            (self.own.pattern[shared], pattern),
            (self.own.hues[shared], self.other.hues[partners]),
        )
        correlation = max(_correlation(*each) for each in both)
        deviations = np.arctanh(min(correlation, 0.99)) * np.sqrt(len(shared) * self.cells / _PATCH)
        return Coloured(Fine(pose, step.covariance, 0.0), correlation, float(deviations))

    def slides(self, pose: np.ndarray) -> list[np.ndarray]:
        """A little way along the motion that shape and pattern together resist least."""
        gaps = self.gaps(pose)
        telling = gaps.variances <= np.quantile(gaps.variances, 0.7)
        rows = gaps.points[telling], gaps.normals[telling], gaps.normals[telling]
        _, centre, motion = weakest_motion(*rows, self.pair.prior.free)
        return [pose @ screw(centre, way * 2 * SAME_POSE * motion) for way in (1, -1)]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if not first.size:
        return 0.0
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return float(np.sum(first * second) / np.sqrt(np.sum(first**2) * np.sum(second**2) + 1e-12))


def _proposals(pair: Pair, own: Tones, other: Tones) -> list[np.ndarray]:
    source = pattern_features(pair.surfaces[0], own, _KEYPOINTS[0], both_sides=True)
    target = pattern_features(pair.surfaces[1], other, _KEYPOINTS[1], both_sides=False)
    matches = pair.prior.possible(pair.runner.stage("match", source, target))
    poses = pair.runner.stage("estimate", matches, _PROPOSALS, pair.runner.config.seed)
    return pair.refine(pair.prior.admit(poses))


def _overlaps(pair: Pair, pose: np.ndarray) -> list[np.ndarray]:
    """For each scan, a mask of the cells that the other has too."""
    source, target = pair.surfaces
    ways = (source, target, pose), (target, source, invert(pose))
    return [nearest(b.grid, transform_points(m, a.points), _MET) >= 0 for a, b, m in ways]


def by_colour(pair: Pair, poses: list[np.ndarray]) -> Coloured | None:
    """The one of `poses`, or of those that the pattern proposes, that it clearly favours."""
    first, second = (view.contents for view in pair.views)
    if (
        not (first and second)
        or pair.surfaces[0].is_sparse
        or not (values := channels(first, second))
    ):
        return None
    own, other = map(tones, pair.views, values, strict=True)
    painted = _Painted(pair, own, other)

    def judged(starts: list[np.ndarray]) -> list[Coloured]:
        found = [each for each in pair.runner.map(painted.refined, starts) if each]
        return [e for e in found if e.deviations > _SURE and pair.prior.is_near(e.fit.pose)]

    found = judged(poses + ([] if pair.prior.is_rough else _proposals(pair, own, other)))
    shapes = pair.verify([each.fit.pose for each in found]) if found else []
    found = [e for e, shape in zip(found, shapes, strict=True) if shape.conflict < _CONTRADICTED]
    if not found:
        return None
    best = max(found, key=lambda each: each.deviations)
    others = [*found, *judged(painted.slides(best.fit.pose))]
    every, where = np.array([each.fit.pose for each in (best, *others)]), moments(painted.points)
    rivals = [others[i - 1] for i in distinct(every, lambda _: where, len(every))[1:]]
    doubt = 1 - best.correlation + _NOISE
    is_ahead = all(doubt < _AHEAD * (1 - each.correlation) for each in rivals)
    if best.correlation <= _ALIKE or not is_ahead:
        return None
    # Surroundings that only one scan has would shift its pattern.
    shared = map(tones, pair.views, values, _overlaps(pair, best.fit.pose), strict=True)
    return _Painted(pair, *shared).refined(best.fit.pose) or best
