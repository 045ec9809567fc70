"""The candidates of a search, from all voxel sizes, ranked by one measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regpipe.geometry.grid import nearest
from regpipe.geometry.transforms import transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.poses import distinct, moments, same
from regpipe.pipeline.verify import Candidate

_CONTAINED = 0.85  # overlap
_SAMPLE, _FEWEST = 128, 6  # points that place the overlap
_MOST = 60  # hypotheses
_PART = 1.3  # the ratio of areas from which a scan may lie at another place of the other
_CARRIED = 8  # candidates that go on to a pair's next round


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A candidate, and the pair whose working frames its pose is between."""

    pair: Pair
    candidate: Candidate

    @cached_property
    def transform(self) -> np.ndarray:
        return self.pair.transform(self.candidate.pose)

    def at(self, transform: np.ndarray) -> Hypothesis:
        return Hypothesis(self.pair, replace(self.candidate, pose=self.pair.pose(transform)))

    def pose_in(self, pair: Pair) -> np.ndarray:
        return self.candidate.pose if pair is self.pair else pair.pose(self.transform)

    @cached_property
    def shared(self) -> np.ndarray:
        """A few of the source's points in the overlap, in its own frame; or else anywhere."""
        source, target = self.pair.surfaces
        points = source.points[scattered(len(source.points), _SAMPLE)]
        near = nearest(target.grid, transform_points(self.candidate.pose, points), 1.5) >= 0
        return self.pair.source.frame.to_scan(points[near] if near.sum() >= _FEWEST else points)


def chances(hypotheses: Sequence[Hypothesis]) -> np.ndarray:
    """The probability of each. The rest is the chance that none is right."""
    odds = np.array([each.candidate.log_odds for each in hypotheses])
    return np.exp(odds - np.logaddexp.reduce(odds, initial=0))


class Pool:
    def __init__(self, first: Pair) -> None:
        self.first = first
        self.ranked: list[Hypothesis] = []  # distinct poses, the likeliest first
        self._swept: list[Hypothesis] = []  # those whose repeats have been sought

    def add(self, pair: Pair, candidates: list[Candidate]) -> None:
        every = self.ranked + [Hypothesis(pair, candidate) for candidate in candidates]
        every.sort(key=lambda each: -each.candidate.log_odds)
        poses = np.array([each.pose_in(self.first) for each in every])
        self.ranked = [every[i] for i in distinct(poses, lambda i: self._where(every[i]), _MOST)]

    def _where(self, hypothesis: Hypothesis) -> np.ndarray:
        return moments(self.first.source.frame.to_working(hypothesis.shared))

    def is_among(self, hypothesis: Hypothesis, others: Sequence[Hypothesis]) -> bool:
        poses = np.array([each.pose_in(self.first) for each in others]).reshape(-1, 4, 4)
        return bool(same(hypothesis.pose_in(self.first), poses, self._where(hypothesis)).any())

    def is_at_prior(self, hypothesis: Hypothesis) -> bool:
        prior = self.first.prior.matrix[None]
        return bool(same(hypothesis.pose_in(self.first), prior, self._where(hypothesis))[0])

    def take_back(self, pair: Pair) -> list[np.ndarray]:
        """The best poses so far, or at first the prior, to be verified with what `pair` now knows.

        Its own earlier verdicts on them are dropped.
        """
        poses = [each.pose_in(pair) for each in self.ranked[:_CARRIED]]
        self.ranked = [each for each in self.ranked if each.pair is not pair]
        return poses or pair.starts()

    def wants_starts(self, pair: Pair, number: int) -> bool:
        """In doubt; and where the scan lies wholly on the other, as it may elsewhere too."""
        is_doubtful = chances(self.ranked)[0] < pair.runner.config.search.settled
        is_late = number > 0 or pair is not self.first
        is_part = pair.views[1].is_whole or pair.target.cells > _PART * pair.source.cells
        return (is_part and self.ranked[0].candidate.overlap > _CONTAINED) or (
            is_doubtful and is_late
        )

    def add_repeats(self, count: int) -> None:
        """Seek the rivals of the `count` best, unless that has been done."""
        for each in self.ranked[:count]:
            is_lost = each.pair.prior.is_rough and each.candidate.log_odds < 0
            if not is_lost and not self.is_among(each, self._swept):
                self._swept.append(each)
                self.add(
                    each.pair, each.pair.refine_and_verify(each.pair.repeats(each.candidate.pose))
                )
