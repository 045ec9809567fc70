"""From ranked candidates to a verdict and its reason."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.pipeline.result import Verdict
from regpipe.pipeline.verify import Candidate

_SLIDES = 0.002  # stiffness below which the surface does not hold a pose
_CLEAN = 0.1  # conflict below which nothing speaks against a pose
_WIDE = 0.25  # overlap above which a clean fit is no accident


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    confidence: float


def chances(ranked: Sequence[Candidate]) -> np.ndarray:
    """The probability of each candidate. The rest is the chance that none is right."""
    odds = np.array([candidate.log_odds for candidate in ranked])
    return np.exp(odds - np.logaddexp.reduce(odds, initial=0))


def fits_cleanly(candidate: Candidate) -> bool:
    return candidate.conflict < _CLEAN and candidate.overlap > _WIDE


def _fits_as_well(rival: Candidate, best: Candidate) -> bool:
    return (
        rival.overlap > 0.93 * best.overlap
        and rival.conflict < best.conflict + 0.02
        and rival.inliers > 0.4 * best.inliers
    )


def judge(ranked: list[Candidate], least_confidence: float) -> Judgement:
    best, probabilities = ranked[0], chances(ranked)
    confidence = float(probabilities[0])
    plausible = probabilities.sum() > 0.8 or fits_cleanly(best)
    equals = sum(_fits_as_well(rival, best) for rival in ranked[1:])
    if plausible and best.stiffness < _SLIDES:
        reason = (
            "The shared surface lets the scan slide or spin, as on a plane, corridor or cylinder."
        )
        return Judgement(Verdict.AMBIGUOUS, reason, min(confidence, 0.5))
    if plausible and (equals or (confidence < least_confidence and probabilities[1:].sum() > 0.1)):
        reason = "Another pose fits about as well: the scene is symmetric or repeats itself."
        return Judgement(Verdict.AMBIGUOUS, reason, min(confidence, 1 / (1 + equals)))
    if confidence >= least_confidence:
        reason = (
            f"The surfaces agree, {best.inliers} matches support the pose, and no other rivals it."
        )
        return Judgement(Verdict.ALIGNED, reason, confidence)
    if best.conflict > 3 * _CLEAN:
        reason = "Under the best pose found, the scans' surfaces contradict each other."
    else:
        reason = "The scans share too little distinctive surface to trust the best pose found."
    return Judgement(Verdict.FAILED, reason, confidence)
