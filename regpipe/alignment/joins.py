"""Whether two groups belong together in the way that a link says.

One pair can be fooled by a second chair or another corner. The rest of both groups seldom is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regpipe.alignment.groups import LEAST_OVERLAP
from regpipe.alignment.links import Link, LinkBook, Pair, between
from regpipe.alignment.sketch import Poses, intrusion, overlaps, within_reach
from regpipe.pipeline.result import Verdict

LEAST_SCORE = 2.0
MARGIN = 1.5  # by which a join must beat another pose of the same two groups
_WITNESSES = 6  # pairs
_LOST = -2.0  # the least log odds that a pair counts: a flat overlap fits nowhere in particular
_CERTAIN = 10.0
_VOTE = 1.5  # log odds above which a pair votes for the join, and below which against


class Proposal(NamedTuple):
    link: Link
    poses: Poses  # of both groups, in one frame
    witnesses: dict[Pair, float]  # the pairs across that overlap most, and by how much
    intrusion: float


@dataclass(frozen=True)
class Join:
    proposal: Proposal
    score: float  # about the log odds that it is right
    support: list[Link]  # the witnesses' links that speak for it
    is_solid: bool  # whether a search singled out this pose, and is sure or is borne out


def propose(book: LinkBook, link: Link, first: Poses, second: Poses) -> Proposal:
    """`first` and `second` are two groups' poses in one frame."""
    sides = [
        {scan: side[scan] for scan in link.pair if scan in side}
        | dict(within_reach(book.sketches, side, other))
        for side, other in ((first, second), (second, first))
    ]
    across = {
        book.pair(*ends): share
        for ends, share in overlaps(book.sketches, sides[0] | sides[1]).items()
        if (ends[0] in first) != (ends[1] in first) and share > LEAST_OVERLAP
    }
    others = sorted(across.keys() - {link.pair}, key=lambda pair: (-across[pair], pair))
    witnesses = {pair: across[pair] for pair in others[: _WITNESSES - 1]}
    witnesses[link.pair] = max(link.overlap, LEAST_OVERLAP)
    return Proposal(link, {**first, **second}, witnesses, intrusion(book.sketches, *sides))


def _score(odds: np.ndarray, shares: np.ndarray, confidence: float, intruding: float) -> float:
    """A logistic fit to right and wrong joins in real and simulated rooms.

    It reads each witness's log odds and overlap, the surest search, and the intrusion.
    """
    doubt = np.clip(1 - confidence, 0.005, 0.995)
    return float(
        0.52 * np.average(odds.clip(_LOST, _CERTAIN), weights=shares**2)
        + 0.53 * shares @ np.where(odds > _VOTE, 1, -1)
        + 0.37 * np.log((1 - doubt) / doubt)
        - 2.69 * np.log(intruding + 0.05)
        - 7.9
    )


def best_case(proposal: Proposal) -> float:
    shares = np.array(list(proposal.witnesses.values()))
    return _score(np.full(len(shares), _CERTAIN), shares, 1.0, proposal.intrusion)


def _judged(book: LinkBook, proposal: Proposal) -> Join:
    links = [book.near(pair, between(proposal.poses, pair)) for pair in proposal.witnesses]
    odds = np.array([link.log_odds if link else _LOST for link in links])
    shares = np.array(list(proposal.witnesses.values()))
    support = [link for link in links if link and link.log_odds > 0]
    searched = [book.searched[pair] for pair in proposal.witnesses if pair in book.searched]
    found = [link for link in searched if book.agrees(link, proposal.poses)]
    confidence = max((link.confidence for link in found), default=0.0)
    # Where a scene is symmetric or slides, every pair bears out any of its poses. A search then
    # has a confidence of a half at most.
    is_borne_out = confidence > 0.5 and len(support) > 1
    is_solid = is_borne_out or any(link.verdict is Verdict.ALIGNED for link in found)
    return Join(proposal, _score(odds, shares, confidence, proposal.intrusion), support, is_solid)


def judge(book: LinkBook, proposals: Sequence[Proposal], least: float) -> list[Join]:
    """Check the witnesses. Search them too, where that could make a good join solid."""
    book.check((pair, between(p.poses, pair)) for p in proposals for pair in p.witnesses)
    joins = [_judged(book, proposal) for proposal in proposals]
    wanting = [join for join in joins if join.score >= least and not join.is_solid]
    book.search(link.pair for join in wanting for link in join.support)
    return [_judged(book, proposal) for proposal in proposals] if wanting else joins
