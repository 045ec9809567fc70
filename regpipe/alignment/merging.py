"""Merge single scans into groups: the surest joins first, and more searches while any is apart."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from regpipe.alignment.edges import Edge, EdgeStore, Pair
from regpipe.alignment.joins import (
    LEAST_SCORE,
    MARGIN,
    Join,
    Judge,
    Proposal,
    propose,
    refuted_edge,
)
from regpipe.alignment.pose_graph import Group, optimised, with_loops_closed
from regpipe.jobs.batch import Track, untracked

# The score that each round asks for. A weak join waits while searches may find a better one.
_THRESHOLDS = (6.0, 6.0, 5.0, 5.0, 4.0, 3.0, LEAST_SCORE)
_SEARCHES = 3  # a round, for a single scan
_PROPOSALS = 6  # judged at once for a group, the likeliest first
_HOPELESS = -3.0  # log odds of an edge, below which it proposes no join
_RETRIES = 1  # of an undone edge, which may have looked wrong only because another one was


class Merger:
    """Agglomerative merging: every scan starts as a group of its own."""

    def __init__(self, store: EdgeStore, similarity: np.ndarray, judge: Judge) -> None:
        self.store, self._similarity, self._judge = store, similarity, judge
        self.group_of = [Group.single(scan) for scan in range(len(similarity))]
        self.refused: dict[frozenset[Group], list[Join]] = {}  # by the two groups
        self._undone: Counter[Edge] = Counter()
        self._proposals: dict[tuple[Edge, Group, Group], Proposal] = {}

    @property
    def groups(self) -> list[Group]:
        """The largest first, and of equals the one with the earliest scan."""
        return sorted(dict.fromkeys(self.group_of), key=lambda group: -len(group))

    def run(self, track: Track = untracked) -> None:
        for threshold in track(_THRESHOLDS, len(_THRESHOLDS), "Joining"):
            self.store.search(pair for group in self.groups for pair in self._promising(group))
            self._join_all(threshold)
        finished: set[Group] = set()
        while waiting := [g for g in self.groups if len(g) > 1 and g not in finished]:
            for group in track(waiting, len(waiting), "Closing loops"):
                closed = with_loops_closed(self.store, group)
                if edge := refuted_edge(self.store, self._judge, closed):
                    self._undone[edge] += 1
                    self._put(*closed.cut(edge))
                else:
                    finished.add(closed)
                    self._put(closed)
            self._join_all(LEAST_SCORE)

    def _put(self, *groups: Group) -> None:
        for group in groups:
            for scan in group.poses:
                self.group_of[scan] = group

    def _ends(self, edge: Edge) -> tuple[Group, Group]:
        return self.group_of[edge.source], self.group_of[edge.target]

    def _promising(self, group: Group) -> list[Pair]:
        """The most similar pairs not yet searched, from the group's scans to scans outside it."""
        count = math.ceil(_SEARCHES * math.sqrt(len(group)))
        if 2 * len(group) > len(self.group_of):  # all other groups look for this one
            return []
        offers: list[Pair] = []
        for scan in group.poses:
            ranked = np.argsort(-self._similarity[scan]).tolist()
            pairs = (self.store.pair(scan, other) for other in ranked if other not in group.poses)
            new = (pair for pair in pairs if pair not in self.store.searched)
            offers += islice(new, math.ceil(count / len(group)))
        return sorted(offers, key=lambda pair: -self._similarity[pair])[:count]

    def _propose(self) -> Iterator[Proposal]:
        """For each group, its likeliest edges to others that differ in what they say."""
        made: dict[frozenset[Group], list[Proposal]] = {}
        counts: Counter[Group] = Counter()
        for edge in sorted(self.store.searched.values(), key=lambda edge: -edge.log_odds):
            first, second = ends = self._ends(edge)
            if first is second or edge.log_odds < _HOPELESS or self._undone[edge] > _RETRIES:
                continue
            earlier = made.setdefault(frozenset(ends), [])
            if min(counts[end] for end in ends) >= _PROPOSALS or any(
                self.store.agrees(edge, proposal.poses) for proposal in earlier
            ):
                continue
            if (edge, *ends) not in self._proposals:
                moved = first.moved_to(second, edge)
                self._proposals[edge, first, second] = propose(
                    self.store, edge, moved, second.poses
                )
            earlier.append(self._proposals[edge, first, second])
            counts.update(ends)
            yield earlier[-1]

    def has_rival(self, join: Join) -> bool:
        """Whether another pose of the same two groups scores about as well."""
        return any(
            other.score > join.score - MARGIN
            and not any(self.store.agrees(edge, join.proposal.poses) for edge in other.support)
            and other is not join
            for other in self.refused[frozenset(self._ends(join.proposal.edge))]
        )

    def _join_all(self, threshold: float) -> None:
        while True:
            proposals = [
                p
                for p in self._propose()
                if self._judge.best_case(self.store, p) > threshold - MARGIN
            ]
            joins = self._judge.assess(self.store, proposals, threshold)
            joins.sort(key=lambda join: -join.score)
            self.refused = {}
            for join in joins:
                self.refused.setdefault(frozenset(self._ends(join.proposal.edge)), []).append(join)
            accepted = [
                join.anchor
                for join in joins
                if join.score >= threshold
                and join.anchor
                and self._undone[join.anchor] <= _RETRIES
                and not self.has_rival(join)
            ]
            if not accepted:
                return
            before = set(self.group_of)
            for anchor in accepted:
                smaller, larger = sorted(self._ends(anchor), key=len)
                if smaller is not larger:
                    self._put(larger.joined(smaller, anchor))
            for group in self.groups:
                if group not in before:
                    self._put(optimised(self.store, group))
