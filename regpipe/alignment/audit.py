"""A second look at a finished group's joins, now that both sides of each have grown."""

import math

from regpipe.alignment.groups import Group
from regpipe.alignment.joins import LEAST_SCORE, MARGIN, judge, propose
from regpipe.alignment.links import Link, LinkBook
from regpipe.pipeline.result import Verdict

_REFUTED = 0.0  # score


def refuted_link(book: LinkBook, group: Group) -> Link | None:
    """A link of the tree that the scans around it speak against, or that loses to its loop."""
    cuts = {link: group.cut(link) for link in group.tree}
    proposals = [propose(book, link, one.poses, two.poses) for link, (one, two) in cuts.items()]
    scores = {join.proposal.link: join.score for join in judge(book, proposals, math.inf)}
    weakest_first = sorted(scores, key=scores.__getitem__)
    if scores[weakest_first[0]] < _REFUTED:
        return weakest_first[0]

    # A sure pair that the poses contradict closes a loop with the tree. One of that loop's links
    # is wrong: the pair, or most likely the weakest of the others.
    suspects, rivals = [], []
    for link in list(book.searched.values()):
        is_inside = group.poses.keys() >= set(link.pair)
        if is_inside and link.verdict is Verdict.ALIGNED and not book.agrees(link, group.poses):
            for suspect in weakest_first:
                one, two = cuts[suspect]
                if (link.source in one.poses) != (link.target in one.poses):
                    suspects.append(suspect)
                    rivals.append(propose(book, link, one.moved_to(two, link), two.poses))
                    break
    for suspect, rival in zip(suspects, judge(book, rivals, math.inf), strict=True):
        if rival.score > max(scores[suspect] + MARGIN, LEAST_SCORE):
            return suspect
    return None
