"""What a search ends with, in the scans' own frames."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import invert
from regpipe.pipeline.colour.choice import by_colour
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.result import Alternative, Result, Verdict
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Pool
from regpipe.pipeline.verdict.contest import Standing
from regpipe.pipeline.verdict.judge import Judgement
from regpipe.pipeline.verdict.precision import Precision, precision
from regpipe.pipeline.verdict.residuals import measure

_LIKELY = 3  # poses beside the rivals that colour is asked about
_BY_COLOUR = 0.95  # confidence, which no fit stands behind
_WORTH_LISTING = 0.05  # chance


class Solution(NamedTuple):
    transform: np.ndarray
    judgement: Judgement
    alternatives: tuple[Alternative, ...] = ()
    matches: np.ndarray = np.empty((0, 2, 3))  # the source and target points of the inliers
    keypoints: int = 0
    pair: Pair | None = None  # at the first voxel size, with the smaller scan as its source
    scale_uncertainty: float = 0.0  # what a fitted scale adds to that of the pose

    @classmethod
    def of(cls, pool: Pool, standing: Standing, judgement: Judgement) -> Solution:
        best, alternatives = standing.best, []
        if judgement.verdict is Verdict.AMBIGUOUS:
            every = zip([best, *standing.rivals, *standing.others], standing.chances, strict=True)
            alternatives = [
                Alternative(each.transform, float(chance))
                for each, chance in every
                if chance >= min(_WORTH_LISTING, standing.chances[0])
            ]
        keypoints = sum(len(view.features.keypoints) for view in pool.first.views)
        matches = best.pair.inliers(best.candidate.pose)
        return cls(best.transform, judgement, tuple(alternatives), matches, keypoints, pool.first)

    def recoloured(self, pool: Pool, standing: Standing) -> Solution:
        """With the pose that colour picks, if it picks one."""
        pair = pool.first
        poses = [
            each.pose_in(pair)
            for each in (standing.best, *standing.rivals, *standing.others[:_LIKELY])
        ]
        if not (found := by_colour(pair, poses)):
            return self
        pair.views[0].fits.append((found.fit.pose, found.fit))
        reason = "The surfaces agree, and their colours or intensities agree under this pose alone."
        judgement = Judgement(Verdict.ALIGNED, reason, _BY_COLOUR)
        transform, matches = pair.transform(found.fit.pose), pair.inliers(found.fit.pose)
        return Solution(transform, judgement, (), matches, self.keypoints, pair)

    def inverted(self, prior: Prior) -> Solution:
        """For the scans the other way round. Their `prior` comes back without rounding."""
        stays = np.array_equal(self.transform, invert(prior.matrix))
        return self._replace(
            transform=prior.matrix.copy() if stays else invert(self.transform),
            alternatives=tuple(Alternative(invert(t), p) for t, p in self.alternatives),
            matches=self.matches[:, ::-1],
        )

    @property
    def pose(self) -> np.ndarray:
        assert self.pair is not None
        return self.pair.pose(invert(self.transform) if self.pair.is_turned else self.transform)

    def precision(self) -> Precision:
        return precision(self.pair, self.pose) if self.pair else Precision()

    def result(self, pair: Pair, unit: str | None) -> Result:
        """`pair` is of the caller's source and target, with this transform as its prior."""
        runner = pair.runner
        precision = runner.timed("verify", self.precision)
        uncertainty = float(np.hypot(precision.uncertainty, self.scale_uncertainty))
        return Result(
            transform=self.transform,
            verdict=self.judgement.verdict,
            reason=self.judgement.reason,
            confidence=self.judgement.confidence,
            overlap=runner.timed("verify", measure, *pair.surfaces, pair.prior.matrix).overlap,
            inliers=len(self.matches),
            matches=self.matches,
            voxel_size=pair.voxel,
            keypoints=self.keypoints,
            seconds=0.0,
            stage_seconds=runner.seconds,
            alternatives=self.alternatives,
            unit=unit,
            **precision._replace(uncertainty=uncertainty)._asdict(),
        )
