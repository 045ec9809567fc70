"""Letting the scans around an ambiguous pair decide between its poses."""

import math

from regpipe.alignment.edges import Edge, EdgeStore
from regpipe.alignment.joins import LEAST_SCORE, MARGIN, REFUTED, Judge, propose
from regpipe.alignment.pose_graph import Group

_MOST = 8  # alternatives: a scene with more repeats has some that the search did not list


def can_be_decided(edge: Edge, first: Group, second: Group) -> bool:
    return 1 < len(edge.alternatives) <= _MOST and len(first) + len(second) > 2


def decided(store: EdgeStore, judge: Judge, edge: Edge, first: Group, second: Group) -> Edge | None:
    """The alternative that other pairs bear out, if they refute every other one.

    The pair itself has no say, since it fits them all. Nor does silence refute: a pose under which
    no other scan is met stays possible, unless it lies in space that was seen to be empty.
    """
    store.check((edge.pair, pose) for pose in edge.alternatives)
    standing = []
    for pose in edge.alternatives:
        if not (own := store.near(edge.pair, pose)):
            return None
        proposal = propose(store, own, first.moved_to(second, own), second.poses)
        others = {pair: share for pair, share in proposal.witnesses.items() if pair != edge.pair}
        if not others:
            standing += [(own, -math.inf)] * (judge.best_case(store, proposal) >= REFUTED)
            continue
        (join,) = judge.assess(store, [proposal._replace(witnesses=others)], math.inf)
        standing += [(own, join.score)] * (join.score >= REFUTED)
        if len(standing) > 1:
            return None
    if len(standing) == 1 and standing[0][1] >= LEAST_SCORE + MARGIN:
        return standing[0][0]
    return None
