"""Whether a fit of two lists can be trusted, and if not, why."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regpipe.geometry.motion_model import Motion
from regpipe.geometry.transforms import transform_points
from regpipe.pipeline.result import Verdict
from regpipe.targets.fit import Fit
from regpipe.targets.pairing import ByDistance, ByName
from regpipe.targets.search import Search

_CHANCE = 0.01  # the most sets of unrelated targets that may be expected to agree as well
_LOOSEST = 0.02  # RMS residual, of the targets' spread: enough for points picked on a screen
_WEAKEST_TURN = np.radians(2)
_GRID_SCALE = 0.002  # Map projections change lengths by less.
_MIRROR = np.array([1, -1, 1])


class Prior(NamedTuple):
    rough: np.ndarray | None = None  # (4, 4)
    within: float | None = None


class Finding(NamedTuple):
    search: Search
    fits: list[Fit]  # equally good ones; none if nothing could be fitted
    verdict: Verdict
    reason: str
    confidence: float = 0.0  # of each
    is_explained: bool = True  # False if the lists just seem unrelated


def _holds(search: Search, fits: list[Fit]) -> bool:
    if not fits:
        return False
    best, pairing = fits[0], search.pairing
    is_most = not isinstance(pairing, ByName) or 2 * len(best.pairs) > len(pairing.named)
    is_close = best.rms <= _LOOSEST * best.spread
    return is_most and is_close and search.log_chance(best) < np.log(_CHANCE)


def _variant(search: Search, source: np.ndarray, motion: Motion) -> Search:
    pairing = search.pairing
    if isinstance(pairing, ByDistance):
        pairing = ByDistance(source, search.target, motion == "similarity")
    return replace(search, source=source, pairing=pairing, motion=motion)


def _cause(search: Search, best: Fit | None) -> str | None:
    """A mirror image, a scale or a freer motion under which the lists agree clearly better."""
    variants = [mirrored := _variant(search, search.source * _MIRROR, search.motion)]
    if search.motion != "similarity":
        variants.append(_variant(search, search.source, "similarity"))
    for other in variants:
        # A pairing that holds is only fitted again, unless it may be a chance part of a better one.
        is_whole = best and len(best.pairs) == min(len(search.source), len(search.target))
        fits = [other.fit(best.pairs)] if best and is_whole else other.fits()
        if not _holds(other, fits):
            continue
        found = fits[0]
        if best and not _is_better(found, best):
            continue
        if other is mirrored:
            return "One list is the other's mirror image: are its northing and easting swapped?"
        if abs(found.scale - 1) > _GRID_SCALE:
            return (
                f"The targets agree only if the source is scaled by {found.scale:.6g}. "
                "Check the units, or give --motion similarity."
            )
        if search.motion != "rigid" and not best:
            return f"The targets agree, but not under --motion {search.motion}."
    return None


def _is_better(fit: Fit, best: Fit) -> bool:
    """Whether it is closer on as many targets, or as close on more."""
    if len(fit.pairs) > len(best.pairs):
        return not fit.is_beaten_by(best)
    return len(fit.pairs) == len(best.pairs) and best.is_beaten_by(fit)


def _allowed(fits: list[Fit], prior: Prior) -> list[Fit]:
    """Those within the distance; without one, the nearest to a rough pose."""
    rough = np.eye(4) if prior.rough is None else prior.rough
    expected = transform_points(rough, fits[0].source)
    if prior.within:
        moves = [np.linalg.norm((fit.moved - expected).mean(axis=0)) for fit in fits]
        return [fit for fit, move in zip(fits, moves, strict=True) if move <= prior.within]
    if prior.rough is None:
        return fits
    return [min(fits, key=lambda fit: float(np.linalg.norm(fit.moved - expected)))]


def judge(search: Search, prior: Prior) -> Finding:
    fits = search.fits()
    holds, is_named = _holds(search, fits), isinstance(search.pairing, ByName)
    if cause := _cause(search, fits[0] if holds else None):
        return Finding(search, fits[:1], Verdict.FAILED, cause)
    if not holds:
        reason = (
            "The targets of the same name do not lie alike: no motion fits most of them."
            if is_named
            else "No three targets or more lie alike in both lists, beyond what chance would give."
        )
        return Finding(search, fits[:1], Verdict.FAILED, reason, is_explained=False)
    if not (allowed := _allowed(fits, prior)):
        reason = f"The targets agree only in a pose that lies beyond --within {prior.within:g}."
        return Finding(search, fits[:1], Verdict.FAILED, reason)
    best = allowed[0]
    if best.weakest_turn() > _WEAKEST_TURN:
        reason = "The targets are collinear, so the turn about their line is open. Add one off it."
        return Finding(search, [best], Verdict.AMBIGUOUS, reason)
    confidence = 1 / (len(allowed) + float(np.exp(search.log_chance(best))))
    every = np.unique(np.vstack([fit.pairs for fit in allowed]), axis=0)
    if len(allowed) > 1 and len(every) == len(set(every[:, 0])) == len(set(every[:, 1])):
        reason = "A target is a blunder, but too few are left to tell which. Add another."
        return Finding(search, allowed, Verdict.AMBIGUOUS, reason, confidence)
    if len(allowed) > 1:
        reason = (
            f"The targets are symmetric: {len(allowed)} pairings fit equally well. "
            "Name them, or add one that breaks the pattern."
        )
        return Finding(search, allowed, Verdict.AMBIGUOUS, reason, confidence)
    reason = f"{len(best.pairs)} targets agree, paired by {'name' if is_named else 'distances'}."
    return Finding(search, allowed, Verdict.ALIGNED, reason, confidence)
