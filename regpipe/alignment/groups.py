"""Scans that are placed in one frame."""

from dataclasses import dataclass

import numpy as np

from regpipe.alignment.links import Link, LinkBook, between
from regpipe.alignment.pose_graph import optimise
from regpipe.alignment.sketch import Poses, overlaps
from regpipe.geometry.transforms import invert
from regpipe.pipeline.search.pair import SAME_POSE

LEAST_OVERLAP = 0.08  # at which a pair is worth checking
_CHECKS_A_SCAN = 12
_DRIFT = 3 * SAME_POSE  # voxels by which a long loop may fail to close
_SURE = 2.0  # log odds of a link that may close such a loop
_USABLE = -4.0  # log odds: a right pose between flat or narrow overlaps scores this low
_REACH = 1.5  # voxels


@dataclass(frozen=True, eq=False)
class Group:
    poses: Poses
    tree: tuple[Link, ...] = ()  # the links that joined it

    @classmethod
    def single(cls, scan: int) -> "Group":
        return cls({scan: np.eye(4)})

    def __len__(self) -> int:
        return len(self.poses)

    def moved_to(self, other: "Group", link: Link) -> Poses:
        """This group's poses in the other's frame, given a link between the two."""
        if link.source in self.poses:
            motion = other.poses[link.target] @ link.pose @ invert(self.poses[link.source])
        else:
            motion = other.poses[link.source] @ invert(self.poses[link.target] @ link.pose)
        return {scan: motion @ pose for scan, pose in self.poses.items()}

    def joined(self, other: "Group", link: Link) -> "Group":
        return Group({**self.poses, **other.moved_to(self, link)}, (*self.tree, *other.tree, link))

    def cut(self, link: Link) -> tuple["Group", "Group"]:
        """The two groups that a link of the tree holds together, still in one frame."""
        rest, side = [k for k in self.tree if k is not link], {link.source}
        while border := [k for k in rest if (k.source in side) != (k.target in side)]:
            side.update(*(k.pair for k in border))

        def part(scans: set[int]) -> Group:
            poses = {scan: pose for scan, pose in self.poses.items() if scan in scans}
            return Group(poses, tuple(k for k in rest if k.source in scans))

        return part(side), part(self.poses.keys() - side)


def held_links(book: LinkBook, group: Group, reach: float = SAME_POSE) -> list[Link]:
    """For each pair in the group, the best link that its poses bear out."""
    pairs = sorted({link.pair for link in book if group.poses.keys() >= set(link.pair)})
    held = {link.pair: link for link in group.tree}
    for pair in pairs:
        predicted = between(group.poses, pair)
        link = book.near(pair, predicted, reach)
        if link and link.log_odds < _SURE:
            link = book.near(pair, predicted)
        if link and link.log_odds > _USABLE:
            held[pair] = link
    return list(held.values())


def settled(book: LinkBook, group: Group, reach: float = SAME_POSE) -> Group:
    """The group, with the poses that fit its links best."""
    links = held_links(book, group, reach)
    if len(links) < len(group):  # a tree fits exactly
        return group
    return Group(optimise(group.poses, links, _REACH * reach / SAME_POSE), group.tree)


def with_loops_closed(book: LinkBook, group: Group) -> Group:
    """Link the pairs that the poses predict to overlap, and spread the drift over them."""
    for _ in range(2):  # a closed loop brings further pairs within reach
        shares, counts = overlaps(book.sketches, group.poses), dict.fromkeys(group.poses, 0)
        pairs = []
        for ends in sorted(shares, key=lambda ends: -shares[ends]):
            if shares[ends] > LEAST_OVERLAP and min(counts[end] for end in ends) < _CHECKS_A_SCAN:
                pairs.append(book.pair(*ends))
                counts.update({end: counts[end] + 1 for end in ends})
        book.check((pair, between(group.poses, pair)) for pair in sorted(pairs))
        group = settled(book, settled(book, group, _DRIFT))
    return group
