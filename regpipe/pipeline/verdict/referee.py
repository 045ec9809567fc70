"""Poses refined on real points, and compared in duels."""

from functools import cache, cached_property

import numpy as np

from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Hypothesis
from regpipe.pipeline.search.poses import moments, same
from regpipe.pipeline.verdict.duel import Arena, Reading, refutes


class Referee:
    """Refines poses and reads them, each only once."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.pose, self.read = cache(self._pose), cache(self._read)

    @cached_property
    def arena(self) -> Arena:
        return Arena(*self.pair.views)

    def _pose(self, hypothesis: Hypothesis) -> np.ndarray:
        return self.pair.refine([hypothesis.pose_in(self.pair)], final=True, is_hurried=True)[0]

    def _read(self, hypothesis: Hypothesis) -> Reading:
        return self.pair.runner.timed("verify", self.arena.read, self.pose(hypothesis))

    def is_among(self, hypothesis: Hypothesis, others: list[Hypothesis]) -> bool:
        """A candidate's quick refinement may have stopped on its way to another's pose."""
        where = moments(self.pair.source.frame.to_working(hypothesis.shared))
        return bool(
            same(self.pose(hypothesis), np.array(list(map(self.pose, others))), where).any()
        )

    def refutes(self, first: Hypothesis, second: Hypothesis) -> bool:
        return refutes(self.read(first), self.read(second))
