"""Whether two groups belong together in the way that an edge says.

One pair can be fooled by a second chair or another corner. The rest of both groups seldom is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from regpipe.alignment.edges import Edge, EdgeStore, Pair, relative_pose
from regpipe.alignment.overlap import (
    LEAST_OVERLAP,
    Poses,
    Violation,
    free_space_violation,
    overlaps,
    within_reach,
)
from regpipe.alignment.pose_graph import USABLE, Group
from regpipe.models.calibration import Part, load_calibration
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.result import Verdict

LEAST_SCORE = 2.0  # of a join that is made
MARGIN = 1.5  # by which a join must beat another pose of the same two groups
REFUTED = 0.0  # the score below which a join is undone
_WITNESSES = 6  # pairs across the two groups that are checked
_LOST = -2.0  # the least log odds that a pair counts: a flat overlap fits nowhere in particular
_CERTAIN = 10.0  # the most log odds that a pair counts
_VOTE = 1.5  # log odds above which a pair votes for the join, and below which against
_LEAST_DOUBT = 0.005  # that a search's confidence leaves, either way
_USUAL_VIOLATION = 0.05  # right joins have about as much, from noise and guessed viewpoints
GROSS_VIOLATION = 0.4  # of the shared area
_LIKELIEST = 0.5  # confidence above which no other pose of a pair can be as likely


class Proposal(NamedTuple):
    edge: Edge
    poses: Poses  # of both groups, in one frame
    witnesses: dict[Pair, float]  # the pairs across that overlap most, and by how much
    across: list[Pair]  # all pairs across that overlap
    violation: Violation


@dataclass(frozen=True)
class Join:
    proposal: Proposal
    features: np.ndarray  # the terms of its score, with every check counted
    score: float  # about the log odds that it is right
    support: list[Edge]  # the witnesses' edges that speak for it
    anchor: Edge | None  # the search that singled out this pose; without one, no join is made


def propose(store: EdgeStore, edge: Edge, first: Poses, second: Poses) -> Proposal:
    """`first` and `second` are two groups' poses in one frame."""
    sides = [
        {scan: side[scan] for scan in edge.pair if scan in side}
        | dict(within_reach(store.coarse, side, other))
        for side, other in ((first, second), (second, first))
    ]
    across = {
        store.pair(*ends): share
        for ends, share in overlaps(store.coarse, sides[0] | sides[1]).items()
        if (ends[0] in first) != (ends[1] in first) and share > LEAST_OVERLAP
    }
    others = sorted(across.keys() - {edge.pair}, key=lambda pair: (-across[pair], pair))
    witnesses = {pair: across[pair] for pair in others[: _WITNESSES - 1]}
    witnesses[edge.pair] = max(edge.overlap, LEAST_OVERLAP)
    violation = free_space_violation(store.coarse, *sides)
    return Proposal(edge, {**first, **second}, witnesses, [edge.pair, *others], violation)


def _is_bridged(store: EdgeStore, proposal: Proposal) -> bool:
    """Whether two `aligned` searches found this pose with no scan in common."""
    searched = (store.searched[pair] for pair in proposal.across if pair in store.searched)
    bridges = [
        set(edge.pair)
        for edge in searched
        if edge.verdict is Verdict.ALIGNED and store.agrees(edge, proposal.poses)
    ]
    return any(one.isdisjoint(other) for one, other in combinations(bridges, 2))


def _log_odds(confidence: float) -> float:
    return float(logit(np.clip(confidence, _LEAST_DOUBT, 1 - _LEAST_DOUBT)))


def _features(
    odds: np.ndarray, shares: np.ndarray, confidence: float, violation: float
) -> np.ndarray:
    """From each witness's log odds and overlap, the surest search and the free-space violation."""
    return np.array(
        [
            np.average(odds.clip(_LOST, _CERTAIN), weights=shares**2),
            shares @ np.where(odds > _VOTE, 1, -1),
            _log_odds(confidence),
            np.log(violation + _USUAL_VIOLATION),
        ]
    )


def _anchor(store: EdgeStore, own: Edge, found: list[Edge], support: list[Edge]) -> Edge | None:
    """A search that is `aligned`, or else one that a second pair bears out: `own` if it can be.

    Where a scene repeats or slides, a pair bears out any of its poses. So a pair counts only once
    its own search has shown that it is not ambiguous.
    """
    searches = [store.searched[edge.pair] for edge in support if edge.pair in store.searched]
    telling = {edge.pair for edge in searches if not edge.is_ambiguous}
    aligned = [edge for edge in found if edge.verdict is Verdict.ALIGNED]
    borne_out = [
        edge
        for edge in found
        if edge.confidence > _LIKELIEST and edge.pair in telling and len(telling) > 1
    ]
    return max(aligned or borne_out, key=lambda edge: (edge is own, edge.log_odds), default=None)


def _is_beyond_doubt(store: EdgeStore, search: Edge) -> bool:
    """Among hundreds of searches of scans that never meet, some are `aligned` by chance."""
    is_sure = search.confidence >= 1 - _LEAST_DOUBT or search.pair in store.vouched
    return is_sure and search.verdict is Verdict.ALIGNED


def join_calibration(config: PipelineConfig) -> Part:
    """The score's weights and bias, as `regpipe.training.joins` fits them."""
    is_learned = config.describe.method == "point-tnt"
    return load_calibration("join", config.describe.weights if is_learned else None)


class Judge:
    """Scores proposals with a logistic model of right and wrong joins."""

    def __init__(self, calibration: Part) -> None:
        self._weights, self._bias = calibration["weights"], calibration["bias"]

    def _score(self, features: np.ndarray) -> float:
        # Too few such joins arise in a fit for it to learn that no witness outweighs this.
        if features[-1] > math.log(GROSS_VIOLATION + _USUAL_VIOLATION):
            return -math.inf
        return float(features @ self._weights + self._bias)

    def best_case(self, store: EdgeStore, proposal: Proposal) -> float:
        """The score if every witness fits, which is known before any is checked."""
        shares = np.array(list(proposal.witnesses.values()))
        odds = np.full(len(shares), _CERTAIN)
        total, but_one = proposal.violation
        violation = but_one if _is_bridged(store, proposal) else total
        return self._score(_features(odds, shares, 1.0, violation))

    def _unopposed(self, proposal: Proposal, edges: list[Edge | None], own: Edge) -> float:
        """The score of a search beyond doubt, without the witnesses that neither fit nor clash.

        A bare wall says nothing, and should not outvote such a pair. The join is the last
        resort, so this never exceeds `LEAST_SCORE`.
        """
        odds = np.array([edge.log_odds if edge else -np.inf for edge in edges])
        is_own = np.array([pair == own.pair for pair in proposal.witnesses])
        odds[is_own] = max(own.log_odds, _log_odds(own.confidence))
        telling = is_own | (odds > _VOTE) | (odds < USABLE)
        shares = np.array(list(proposal.witnesses.values()))
        features = _features(
            odds[telling], shares[telling], own.confidence, proposal.violation.total
        )
        return min(self._score(features), LEAST_SCORE)

    def weigh(self, store: EdgeStore, proposal: Proposal) -> Join:
        """From the edges that the store has so far."""
        edges = [
            store.near(pair, relative_pose(proposal.poses, pair)) for pair in proposal.witnesses
        ]
        odds = np.array([edge.log_odds if edge else _LOST for edge in edges])
        shares = np.array(list(proposal.witnesses.values()))
        support = [edge for edge in edges if edge and edge.log_odds > 0]
        searched = [store.searched[pair] for pair in proposal.witnesses if pair in store.searched]
        found = [edge for edge in searched if store.agrees(edge, proposal.poses)]
        confidence = max((edge.confidence for edge in found), default=0.0)
        total, but_one = proposal.violation
        features = _features(odds, shares, confidence, total)
        score = self._score(features)
        if _is_bridged(store, proposal):
            # Independent bridges outweigh one check: a scan's free space, or the worst witness.
            rest = np.argsort(odds)[1:]
            score = max(
                self._score(_features(odds, shares, confidence, but_one)),
                self._score(_features(odds[rest], shares[rest], confidence, total)),
            )
        anchor = _anchor(store, proposal.edge, found, support)
        if anchor and _is_beyond_doubt(store, anchor):
            score = max(score, self._unopposed(proposal, edges, anchor))
        return Join(proposal, features, score, support, anchor)

    def assess(self, store: EdgeStore, proposals: Sequence[Proposal], least: float) -> list[Join]:
        """Check the witnesses. Search them too, where that could anchor a good join."""
        store.check((pair, relative_pose(p.poses, pair)) for p in proposals for pair in p.witnesses)
        joins = [self.weigh(store, proposal) for proposal in proposals]
        wanting = [join for join in joins if join.score >= least and not join.anchor]
        store.search(edge.pair for join in wanting for edge in join.support)
        return [self.weigh(store, proposal) for proposal in proposals] if wanting else joins


def refuted_edge(store: EdgeStore, judge: Judge, group: Group) -> Edge | None:
    """An edge of the tree that the scans around it speak against, or that loses to its loop."""
    if not group.tree:
        return None
    cuts = {edge: group.cut(edge) for edge in group.tree}
    proposals = [propose(store, edge, one.poses, two.poses) for edge, (one, two) in cuts.items()]
    scores = {join.proposal.edge: join.score for join in judge.assess(store, proposals, math.inf)}
    weakest_first = sorted(scores, key=scores.__getitem__)
    if scores[weakest_first[0]] < REFUTED:
        return weakest_first[0]

    # A sure pair that the poses contradict closes a loop with the tree. One of that loop's edges
    # is wrong: the pair, or most likely the weakest of the others.
    suspects, rivals = [], []
    for edge in list(store.searched.values()):
        is_inside = group.poses.keys() >= set(edge.pair)
        if is_inside and edge.verdict is Verdict.ALIGNED and not store.agrees(edge, group.poses):
            for suspect in weakest_first:
                one, two = cuts[suspect]
                if (edge.source in one.poses) != (edge.target in one.poses):
                    suspects.append(suspect)
                    rivals.append(propose(store, edge, one.moved_to(two, edge), two.poses))
                    break
    for suspect, rival in zip(suspects, judge.assess(store, rivals, math.inf), strict=True):
        if rival.score > max(scores[suspect] + MARGIN, LEAST_SCORE):
            return suspect
    return None
