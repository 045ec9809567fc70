"""What a search ends with, in the scans' own frames."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import invert
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.result import Alternative, Verdict
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Pool
from regpipe.pipeline.verdict.contest import Standing
from regpipe.pipeline.verdict.judge import Judgement
from regpipe.pipeline.verdict.precision import Precision, precision

_WORTH_LISTING = 0.05  # chance


class Solution(NamedTuple):
    transform: np.ndarray
    judgement: Judgement
    alternatives: tuple[Alternative, ...] = ()
    matches: np.ndarray = np.empty((0, 2, 3))  # the source and target points of the inliers
    keypoints: int = 0
    pair: Pair | None = None  # at the first voxel size, with the smaller scan as its source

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

    def inverted(self, prior: Prior) -> Solution:
        """For the scans the other way round. Their `prior` comes back without rounding."""
        stays = np.array_equal(self.transform, invert(prior.matrix))
        return self._replace(
            transform=prior.matrix.copy() if stays else invert(self.transform),
            alternatives=tuple(Alternative(invert(t), p) for t, p in self.alternatives),
            matches=self.matches[:, ::-1],
        )

    def precision(self) -> Precision:
        if self.pair is None:
            return Precision()
        transform = invert(self.transform) if self.pair.is_turned else self.transform
        return precision(self.pair, self.pair.pose(transform))
