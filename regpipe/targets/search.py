"""The pairs that agree on one motion, with no tolerance given: chance could least explain them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln

from regpipe.geometry.motion_model import Motion
from regpipe.targets.fit import Fit
from regpipe.targets.lists import FEWEST
from regpipe.targets.pairing import ByName, Pairing

_ADJUSTED = 5  # of the best proposals
_RIVALS_REACH = 10.0  # standard deviations by which the sides of a rival's triangle may differ
_BENEFIT = 4.0  # of the doubt, for pairs to be taken in: the closest few understate the noise
_MOST_PASSES = 20


@dataclass(frozen=True, eq=False)
class Search:
    source: np.ndarray
    target: np.ndarray
    pairing: Pairing
    motion: Motion
    steps: tuple[float, float]

    @cached_property
    def spacing(self) -> float:
        """The usual distance from one of the target's rows to the next."""
        places = np.unique(self.target, axis=0)
        return float(np.median(KDTree(places).query(places, [2])[0]))

    def fit(self, pairs: np.ndarray) -> Fit:
        return Fit(self.source, self.target, pairs, self.motion, self.steps)

    def _log_chances(self, fit: Fit, gaps: np.ndarray) -> np.ndarray:
        """For the 3, 4, ... smallest of these gaps: how many sets of unrelated targets are
        expected to agree as closely. Most sites are flat, so a chance hit is one in a plane.
        """
        gaps = np.maximum(np.sort(gaps), fit.least_noise)[FEWEST - 1 :]
        further = np.arange(len(gaps))
        ways = gammaln(len(gaps)) - gammaln(further + 1) - gammaln(len(gaps) - further)
        # Three pairs check three sides, of which a free scale takes one.
        triangle = (FEWEST - (self.motion == "similarity")) * np.log(2 * gaps / fit.spread)
        reach = fit.spread if isinstance(self.pairing, ByName) else self.spacing
        tries = np.log(float(self.pairing.choices) * len(gaps))
        return tries + ways + triangle + 2 * further * np.log(gaps / reach)

    def _consensus(self, fit: Fit) -> tuple[float, np.ndarray]:
        """The pairs that agree most tellingly with a fit, after the log of their chance."""
        pairs = self.pairing.pairs(fit.moved)
        if len(pairs) < FEWEST:
            return np.inf, fit.pairs
        gaps = np.linalg.norm(fit.residuals(pairs), axis=1)
        chances = self._log_chances(fit, gaps)
        return float(chances.min()), pairs[np.sort(np.argsort(gaps)[: FEWEST + chances.argmin()])]

    def log_chance(self, fit: Fit) -> float:
        return self._consensus(fit)[0]

    def _adjusted(self, pairs: np.ndarray) -> Fit:
        """Take in the pairs that the fit explains, and then leave out its blunders one by one."""
        fit = self.fit(pairs)
        for _ in range(_MOST_PASSES):
            near = self.pairing.pairs(fit.moved)
            near = near[fit.surprise_of_others(near) <= _BENEFIT]
            if len(near) <= len(fit.pairs):
                break
            fit = self.fit(near)
        while len(fit.pairs) > FEWEST and (surprises := fit.surprise_of_own()).max() > 1:
            fit = replace(fit, pairs=np.delete(fit.pairs, surprises.argmax(), axis=0))
        return fit

    def _is_spread(self, pairs: np.ndarray) -> bool:
        ends = self.source[pairs[:, 0]], self.target[pairs[:, 1]]
        return all(np.ptp(points, axis=0).any() for points in ends)

    def _agreeing(self, proposals: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Each distinct consensus, the most telling first."""
        found: list[tuple[float, np.ndarray]] = []
        known: list[set[tuple[int, ...]]] = []  # large sets, whose triangles would repeat them
        for proposal in filter(self._is_spread, proposals):
            proposed = {*map(tuple, proposal.tolist())}
            if not any(proposed <= pairs for pairs in known):
                chance, pairs = self._consensus(self.fit(proposal))
                found.append((chance, pairs))
                if chance < 0 and len(proposal) == FEWEST < len(pairs) - 1:
                    known.append({*map(tuple, pairs.tolist())})
        found.sort(key=lambda each: each[0])
        return list({p.tobytes(): p for _, p in found if self._is_spread(p)}.values())

    def fits(self) -> list[Fit]:
        """The best fit, and then all that pair as many targets in other ways, as closely."""
        fits = [self._adjusted(p) for p in self._agreeing(self.pairing.proposals())[:_ADJUSTED]]
        if not fits:
            return []
        best = min(fits, key=self.log_chance)
        if self.log_chance(best) > 0:
            return [best]
        rivals = self.pairing.rivals(best.pairs, _RIVALS_REACH * best.noise)
        sets = self._agreeing(rivals)
        fits += [self._adjusted(pairs) for pairs in sets if 2 * len(pairs) >= len(best.pairs)]
        closest = {*map(tuple, min(fits, key=self.log_chance).pairs)}
        fuller = (fit for fit in fits if closest <= {*map(tuple, fit.pairs)})
        best = max(fuller, key=lambda fit: len(fit.pairs))
        equals = [best]
        for fit in sorted(fits, key=lambda fit: fit.rms):
            is_equal = len(fit.pairs) >= len(best.pairs) and not fit.is_beaten_by(best)
            if is_equal and not any(_is_same(fit, other) for other in equals):
                equals.append(fit)
        return equals


def _is_same(fit: Fit, other: Fit) -> bool:
    """Whether they share most of their pairs."""
    shared = len({*map(tuple, fit.pairs)} & {*map(tuple, other.pairs)})
    return shared >= FEWEST and 2 * shared > len(other.pairs)
