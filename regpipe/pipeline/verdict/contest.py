"""Which of the likely poses stand, once each has met the others in a duel."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Hypothesis, Pool, chances
from regpipe.pipeline.verdict.duel import Arena, Reading, refutes
from regpipe.pipeline.verify import Candidate

PLAUSIBLE = 0.6  # the chance that some pose of the pool is right
_CLEAN = 0.05  # conflict below which nothing speaks against a pose
_WIDE = 0.4  # overlap above which a clean fit is no accident
_COMPARABLE = 0.6  # of the best pose's overlap
_BEHIND = 4.0  # log odds
_TRUSTED_ALONE = 1.0  # log odds
_MOST_RIVALS = 47  # a cube has 24 poses


class Standing(NamedTuple):
    best: Hypothesis
    rivals: list[Hypothesis]  # that fit as well, for all that the scans can show
    others: list[Hypothesis]  # that are neither rivals nor refuted

    @property
    def chances(self) -> np.ndarray:
        """Of the best, of its rivals, which all share theirs evenly, and of the others."""
        every, count = chances([self.best, *self.rivals, *self.others]), 1 + len(self.rivals)
        return np.r_[np.full(count, every[:count].mean()), every[count:]]

    @property
    def plausibility(self) -> float:
        """The chance that the best pose or one of its rivals is right."""
        return float(self.chances[0] * (1 + len(self.rivals)))

    def is_settled(self, pool: Pool, confidence: float) -> bool:
        """A tie gets a second attempt, which may find the pose that refutes all its rivals."""
        return self.plausibility >= confidence and (not self.rivals or pool.attempts > 1)


def _contends(candidate: Candidate, best: Candidate) -> bool:
    """Odds tell right from wrong, but not one period from the next: a lead is not enough."""
    is_likely = candidate.log_odds > min(best.log_odds - _BEHIND, _TRUSTED_ALONE)
    return is_likely and candidate.overlap > _COMPARABLE * best.overlap


class Referee:
    """Reads poses at one voxel size, and each only once."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self._readings: dict[Hypothesis, Reading] = {}

    @cached_property
    def arena(self) -> Arena:
        return Arena(*self.pair.views)

    def pose(self, hypothesis: Hypothesis) -> np.ndarray:
        pose = hypothesis.pose_in(self.pair)
        return pose if hypothesis.pair is self.pair else self.pair.refine([pose])[0]

    def read(self, hypothesis: Hypothesis) -> Reading:
        if hypothesis not in self._readings:
            self._readings[hypothesis] = self.arena.read(self.pose(hypothesis))
        return self._readings[hypothesis]

    def refutes(self, first: Hypothesis, second: Hypothesis) -> bool:
        return refutes(self.read(first), self.read(second))


def host(pool: Pool, hypothesis: Hypothesis) -> Pair:
    """Where a pose is looked at closely: in its own pair, unless that is a coarser one."""
    return pool.first if hypothesis.pair.voxel > pool.first.voxel else hypothesis.pair


def contest(pool: Pool) -> Standing:
    best, *rest = pool.ranked
    contenders = [each for each in rest if _contends(each.candidate, best.candidate)][:_MOST_RIVALS]
    fits_cleanly = best.candidate.conflict < _CLEAN and best.candidate.overlap > _WIDE
    if not contenders or not (fits_cleanly or chances(pool.ranked).sum() > PLAUSIBLE):
        return Standing(best, [], rest)
    referee, field = Referee(host(pool, best)), [best, *contenders]
    referee.read(best)
    pool.first.runner.map(referee.read, contenders)
    for each in contenders:
        best = each if referee.refutes(each, best) else best
    rivals = [each for each in field if each is not best and not referee.refutes(best, each)]
    return Standing(best, rivals, [each for each in rest if each not in contenders])


def finish(pool: Pool, standing: Standing) -> Standing:
    """With the final refinement of the best pose, and the odds of the pose that it gives."""
    field = [standing.best, *standing.rivals]
    # Where geometry cannot choose, the pose that the scans came in is likeliest.
    best = next((each for each in field if pool.is_at_prior(each)), standing.best)
    pair = host(pool, best)
    (pose,) = pair.refine([Referee(pair).pose(best)], final=True)
    transform = pair.transform(pose)
    (candidate,) = best.pair.verify([best.pair.pose(transform)])
    final = Hypothesis(best.pair, candidate)
    others = [each for each in standing.others if not pool.is_among(each, [final])]
    return Standing(final, [each for each in field if each is not best], others)
