"""Grow single scans into groups: the surest joins first, and more searches while any is apart."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from regpipe.alignment.audit import refuted_link
from regpipe.alignment.groups import Group, settled, with_loops_closed
from regpipe.alignment.joins import LEAST_SCORE, MARGIN, Join, Proposal, best_case, judge, propose
from regpipe.alignment.links import Link, LinkBook, Pair
from regpipe.jobs.batch import Track, untracked

# A weak join waits until the searches that could find a better one have run.
_LEVELS = (6.0, 6.0, 5.0, 5.0, 4.0, 3.0, LEAST_SCORE)
_SEARCHES = 3  # a round, for a single scan
_PROPOSALS = 6  # a group
_HOPELESS = -3.0  # log odds of a link
_RETRIES = 1  # of an undone link, which may have looked wrong only because another one was


class Growth:
    def __init__(self, book: LinkBook, likeness: np.ndarray) -> None:
        self.book, self._likeness = book, likeness
        self.group_of = [Group.single(scan) for scan in range(len(likeness))]
        self.refused: dict[frozenset[Group], list[Join]] = {}  # by the two groups
        self._undone: Counter[Link] = Counter()
        self._proposals: dict[tuple[Link, Group, Group], Proposal] = {}

    @property
    def groups(self) -> list[Group]:
        """The largest first, and of equals the one with the earliest scan."""
        return sorted(dict.fromkeys(self.group_of), key=lambda group: -len(group))

    def run(self, track: Track = untracked) -> None:
        for level in track(_LEVELS, len(_LEVELS), "Joining"):
            self.book.search(pair for group in self.groups for pair in self._promising(group))
            self._join_all(level)
        finished: set[Group] = set()
        while waiting := [g for g in self.groups if len(g) > 1 and g not in finished]:
            for group in track(waiting, len(waiting), "Closing loops"):
                closed = with_loops_closed(self.book, group)
                if link := refuted_link(self.book, closed):
                    self._undone[link] += 1
                    self._put(*closed.cut(link))
                else:
                    finished.add(closed)
                    self._put(closed)
            self._join_all(LEAST_SCORE)

    def _put(self, *groups: Group) -> None:
        for group in groups:
            for scan in group.poses:
                self.group_of[scan] = group

    def _ends(self, link: Link) -> tuple[Group, Group]:
        return self.group_of[link.source], self.group_of[link.target]

    def _promising(self, group: Group) -> list[Pair]:
        """The most alike pairs not yet searched, from the group's scans to scans outside it."""
        count = math.ceil(_SEARCHES * math.sqrt(len(group)))
        if 2 * len(group) > len(self.group_of):  # all other groups look for this one
            return []
        offers: list[Pair] = []
        for scan in group.poses:
            ranked = np.argsort(-self._likeness[scan]).tolist()
            pairs = (self.book.pair(scan, other) for other in ranked if other not in group.poses)
            new = (pair for pair in pairs if pair not in self.book.searched)
            offers += islice(new, math.ceil(count / len(group)))
        return sorted(offers, key=lambda pair: -self._likeness[pair])[:count]

    def _propose(self) -> Iterator[Proposal]:
        """For each group, its likeliest links to others that differ in what they say."""
        made: dict[frozenset[Group], list[Proposal]] = {}
        counts: Counter[Group] = Counter()
        for link in sorted(self.book.searched.values(), key=lambda link: -link.log_odds):
            first, second = ends = self._ends(link)
            if first is second or link.log_odds < _HOPELESS or self._undone[link] > _RETRIES:
                continue
            earlier = made.setdefault(frozenset(ends), [])
            if min(counts[end] for end in ends) >= _PROPOSALS or any(
                self.book.agrees(link, proposal.poses) for proposal in earlier
            ):
                continue
            if (link, *ends) not in self._proposals:
                moved = first.moved_to(second, link)
                self._proposals[link, first, second] = propose(self.book, link, moved, second.poses)
            earlier.append(self._proposals[link, first, second])
            counts.update(ends)
            yield earlier[-1]

    def has_rival(self, join: Join) -> bool:
        """Whether another pose of the same two groups scores about as well."""
        return any(
            other.score > join.score - MARGIN
            and not any(self.book.agrees(link, join.proposal.poses) for link in other.support)
            and other is not join
            for other in self.refused[frozenset(self._ends(join.proposal.link))]
        )

    def _join_all(self, level: float) -> None:
        while True:
            proposals = [p for p in self._propose() if best_case(p) > level - MARGIN]
            joins = sorted(judge(self.book, proposals, level), key=lambda join: -join.score)
            self.refused = {}
            for join in joins:
                self.refused.setdefault(frozenset(self._ends(join.proposal.link)), []).append(join)
            accepted = [
                join
                for join in joins
                if join.score >= level and join.is_solid and not self.has_rival(join)
            ]
            if not accepted:
                return
            before = set(self.group_of)
            for join in accepted:
                smaller, larger = sorted(self._ends(join.proposal.link), key=len)
                if smaller is not larger:
                    self._put(larger.joined(smaller, join.proposal.link))
            for group in self.groups:
                if group not in before:
                    self._put(settled(self.book, group))
