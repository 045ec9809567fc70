"""Merge single scans into groups: the surest joins first, and more searches while any is apart."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from regpipe.alignment.alternatives import can_be_decided, decided
from regpipe.alignment.edges import Edge, EdgeStore, Pair, relative_pose
from regpipe.alignment.joins import (
    LEAST_SCORE,
    MARGIN,
    Join,
    Judge,
    Proposal,
    propose,
    refuted_edge,
)
from regpipe.alignment.overlap import Poses
from regpipe.alignment.pose_graph import Group, optimised, overlapping_pairs, with_loops_closed
from regpipe.jobs.batch import Track, untracked

# The score that each round asks for. A weak join waits while searches may find a better one.
_THRESHOLDS = (6.0, 6.0, 5.0, 5.0, 4.0, 3.0, LEAST_SCORE)
_SEARCHES = 3  # a round, for a single scan
_PROPOSALS = 6  # judged at once for a group, the likeliest first
_HOPELESS = -3.0  # log odds of an edge, below which it proposes no join
_RETRIES = 1  # of an undone edge, which may have looked wrong only because another one was
_NEIGHBOURS = 2  # in the order given, that a group which stays apart tries at their own voxel sizes
_REPEATS = 0.0  # log odds above which an ambiguous pair fits, and a search at other sizes is futile
_DECISIONS = 3  # ambiguous pairs of a group that are put to the scans around them


class Hints(NamedTuple):
    """What the user or the files say."""

    frames: Sequence[Poses] = ()  # each has some scans' poses relative to each other
    reach: float = 0.0  # voxels that those may be off
    fixed: Poses | None = None
    is_ordered: bool = False  # whether each scan overlaps the next


class Merger:
    """Agglomerative merging: every scan starts as a group of its own."""

    def __init__(
        self, store: EdgeStore, similarity: np.ndarray, judge: Judge, hints: Hints | None = None
    ) -> None:
        self.store, self._similarity, self._judge = store, similarity, judge
        self.group_of = [Group.single(scan) for scan in range(len(similarity))]
        self.refused: dict[frozenset[Group], list[Join]] = {}  # by the two groups
        self._undone: Counter[Edge] = Counter()
        self._proposals: dict[tuple[Edge, Group, Group], Proposal] = {}
        self._hints = hints or Hints()
        self._given = {
            pair: relative_pose(poses, pair)
            for poses in self._hints.frames
            for pair in overlapping_pairs(store, poses)
        }
        self._neighbours = [store.pair(*ends) for ends in pairwise(range(len(similarity)))]
        if fixed := self._hints.fixed:
            self._put(Group(fixed, fixed=frozenset(fixed)))

    @property
    def groups(self) -> list[Group]:
        """The fixed one first, then the largest, and of equals the one with the earliest scan."""
        return sorted(dict.fromkeys(self.group_of), key=lambda g: (not g.fixed, -len(g)))

    def run(self, track: Track = untracked) -> None:
        self._follow_hints()
        for threshold in track(_THRESHOLDS, len(_THRESHOLDS), "Joining"):
            self.store.search(pair for group in self.groups for pair in self._promising(group))
            self._join_all(threshold)
        self._join_the_rest()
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

    def _across(self, pairs: Iterable[Pair], most: int) -> list[Pair]:
        """Of the pairs between two groups, each group's first few. A majority waits to be found."""
        chosen, counts = [], Counter[Group]()
        for pair in pairs:
            ends = {self.group_of[scan] for scan in pair}
            seeking = [end for end in ends if 2 * len(end) <= len(self.group_of)]
            if len(ends) > 1 and any(counts[end] < most for end in seeking):
                chosen.append(pair)
                counts.update(ends)
        return chosen

    def _follow_hints(self) -> None:
        """Given poses first, for as long as they join anything; then the neighbours in order."""
        while pairs := self._across(
            (pair for pair in self._given if pair not in self.store.confirmed), _SEARCHES
        ):
            before = len(self.groups)
            self.store.confirm({pair: self._given[pair] for pair in pairs}, self._hints.reach)
            self._join_all(LEAST_SCORE)
            if len(self.groups) == before:
                break
        if self._hints.is_ordered:
            self.store.vouched.update(self._neighbours)
            self.store.search(self._across(self._neighbours, len(self._neighbours)))
            self._join_all(_THRESHOLDS[0])

    def _join_the_rest(self) -> None:
        """What costs too much to try on more than the groups that are still apart.

        Neighbours in the order given are among it, so as to miss nothing that a chain of `register`
        would join.
        """

        store = self.store
        repeating = {
            pair
            for pair, edge in store.searched.items()
            if edge.is_ambiguous and edge.log_odds > _REPEATS
        }

        def likeliest(pairs: Iterable[Pair], most: int) -> list[Pair]:
            ranked = sorted(set(pairs) - repeating, key=lambda p: (-self._similarity[p], p))
            return self._across(ranked, most)

        told = self._across(self._neighbours, len(self._neighbours)) * self._hints.is_ordered
        store.register(
            told + likeliest(self._neighbours, _NEIGHBOURS) + likeliest(store.searched, 1)
        )
        self._join_all(LEAST_SCORE)
        while self._decide_one():
            self._join_all(LEAST_SCORE)

    def _decide_one(self) -> bool:
        edges = sorted(self.store.searched.values(), key=lambda edge: -edge.log_odds)
        open_ = (
            e.pair for e in edges if e.log_odds > _REPEATS and can_be_decided(e, *self._ends(e))
        )
        for pair in self._across(open_, _DECISIONS):
            edge = self.store.searched[pair]
            smaller, larger = sorted(self._ends(edge), key=len)
            if anchor := decided(self.store, self._judge, edge, smaller, larger):
                self._put(optimised(self.store, larger.joined(smaller, anchor)))
                return True
        return False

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
            is_hopeless = edge.log_odds < _HOPELESS and not self.store.is_aligned(edge.pair)
            if first is second or is_hopeless or self._undone[edge] > _RETRIES:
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
