"""Poses refined on real points, and compared in duels."""

from functools import cached_property

import numpy as np

from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Hypothesis
from regpipe.pipeline.search.poses import moments, same
from regpipe.pipeline.verdict.duel import Arena, Reading, refutes


class Referee:
    """Refines poses and reads them, each only once."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        # Cached methods would form a cycle, which keeps both scans until the collector runs.
        self._poses: dict[Hypothesis, np.ndarray] = {}
        self._readings: dict[Hypothesis, Reading] = {}

    @cached_property
    def arena(self) -> Arena:
        return Arena(*self.pair.views)

    def pose(self, hypothesis: Hypothesis) -> np.ndarray:
        if hypothesis not in self._poses:
            start = hypothesis.pose_in(self.pair)
            self._poses[hypothesis] = self.pair.refine([start], final=True, is_hurried=True)[0]
        return self._poses[hypothesis]

    def read(self, hypothesis: Hypothesis) -> Reading:
        if hypothesis not in self._readings:
            pose = self.pose(hypothesis)
            self._readings[hypothesis] = self.pair.runner.timed("verify", self.arena.read, pose)
        return self._readings[hypothesis]

    def is_among(self, hypothesis: Hypothesis, others: list[Hypothesis]) -> bool:
        """A candidate's quick refinement may have stopped on its way to another's pose."""
        where = moments(self.pair.source.frame.to_working(hypothesis.shared))
        return bool(
            same(self.pose(hypothesis), np.array(list(map(self.pose, others))), where).any()
        )

    def refutes(self, first: Hypothesis, second: Hypothesis) -> bool:
        return refutes(self.read(first), self.read(second))
