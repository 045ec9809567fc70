"""The least-squares fit of paired targets, and what its residuals say about each of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtri

from regpipe.geometry.contact import plane_jacobians
from regpipe.geometry.motion_model import Motion, fit_motion, freedom
from regpipe.geometry.transforms import transform_points

FALSE_ALARM = 1e-3  # how often a sound target is taken for a blunder
_UNCHECKED = 1e-6  # the share of a target's error that shows, below which nothing checks it
_RIDGE = 1e-12  # keeps the turn about a line of targets finite


def _motions(points: np.ndarray) -> np.ndarray:
    """(K, 3, 6): how each point moves with a small turn and shift."""
    return plane_jacobians(*np.broadcast_arrays(points[:, None], np.eye(3)))


@dataclass(frozen=True, eq=False)
class Fit:
    source: np.ndarray  # (N, 3): the whole list
    target: np.ndarray
    pairs: np.ndarray  # (K, 2): the rows of each that are fitted
    motion: Motion
    steps: tuple[float, float]  # that each list's coordinates are rounded to

    @cached_property
    def transform(self) -> np.ndarray:
        return fit_motion(self.motion, self.source[self.pairs[:, 0]], self.places)

    @cached_property
    def moved(self) -> np.ndarray:
        return transform_points(self.transform, self.source)

    @property
    def scale(self) -> float:
        is_free = self.motion == "similarity"
        return float(np.linalg.norm(self.transform[:3, 0])) if is_free else 1.0

    @cached_property
    def places(self) -> np.ndarray:
        return self.target[self.pairs[:, 1]]

    @cached_property
    def centre(self) -> np.ndarray:
        return self.places.mean(axis=0)

    @cached_property
    def spread(self) -> float:
        """The RMS distance of the fitted targets from their centre."""
        return float(np.sqrt(self.places.var(axis=0).sum()))

    def residuals(self, pairs: np.ndarray) -> np.ndarray:
        """(K, 3): from each target to where its partner is moved."""
        return self.moved[pairs[:, 0]] - self.target[pairs[:, 1]]

    @cached_property
    def squares(self) -> float:
        return float(np.sum(self.residuals(self.pairs) ** 2))

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.squares / len(self.pairs)))

    @property
    def redundancy(self) -> int:
        return 3 * len(self.pairs) - int(freedom(self.motion).sum()) - (self.motion == "similarity")

    @property
    def least_noise(self) -> float:
        """What rounding alone adds to a coordinate, as a standard deviation."""
        rounding = np.hypot(self.steps[0] * self.scale, self.steps[1]) / np.sqrt(12)
        return max(float(rounding), _RIDGE * self.spread)

    @property
    def noise(self) -> float:
        """The standard deviation of a coordinate."""
        return max(float(np.sqrt(self.squares / self.redundancy)), self.least_noise)

    def _jacobians(self, places: np.ndarray) -> np.ndarray:
        """(K, 3, unknowns), for turns and a scale about the centre that move by about 1."""
        arms = (places - self.centre) / self.spread
        rows = _motions(arms)[..., freedom(self.motion)]
        return np.dstack([rows, arms]) if self.motion == "similarity" else rows

    @cached_property
    def _cofactors(self) -> np.ndarray:
        rows = np.concatenate(self._jacobians(self.places))
        return np.linalg.inv(rows.T @ rows + _RIDGE * np.eye(rows.shape[1]))

    def _leverages(self, places: np.ndarray) -> np.ndarray:
        """(K, 3, 3): the covariance of the fit at each place, for a noise of 1."""
        rows = self._jacobians(places)
        return rows @ self._cofactors @ rows.mT

    def uncertainty(self) -> float:
        """The expected RMS error of the moved source's points."""
        return self.noise * float(np.sqrt(np.linalg.trace(self._leverages(self.moved)).mean()))

    def weakest_turn(self) -> float:
        """Radians: the standard deviation of the turn that the targets hold least."""
        turns = int(freedom(self.motion)[:3].sum())
        variances = np.linalg.eigvalsh(self._cofactors[:turns, :turns])
        return self.noise / self.spread * float(np.sqrt(variances.max(initial=0)))

    def information(self) -> np.ndarray:
        """(6, 6), for a turn about the target's origin and a shift."""
        rows = np.concatenate(_motions(self.places))
        return rows.T @ rows / self.noise**2

    def _surprise(self, squares: np.ndarray, rest: np.ndarray | float, spare: int) -> np.ndarray:
        """An F test of what one target adds to the squares of the rest: it fails above 1."""
        variance = np.maximum(rest / spare, self.least_noise**2)
        return squares / 3 / variance / fdtri(3, spare, 1 - FALSE_ALARM)

    def surprise_of_others(self, pairs: np.ndarray) -> np.ndarray:
        """For pairs that are not fitted: above 1 where the fit and its noise cannot explain one."""
        gaps = self.residuals(pairs)[..., None]
        covariances = np.eye(3) + self._leverages(self.target[pairs[:, 1]])
        squares = (gaps.mT @ np.linalg.solve(covariances, gaps))[:, 0, 0]
        return self._surprise(squares, self.squares, self.redundancy)

    def surprise_of_own(self) -> np.ndarray:
        """The same for each fitted pair, had it been left out. It needs four."""
        gaps = self.residuals(self.pairs)[..., None]
        covariances = (1 + _UNCHECKED) * np.eye(3) - self._leverages(self.places)
        squares = (gaps.mT @ np.linalg.solve(covariances, gaps))[:, 0, 0]
        return self._surprise(squares, self.squares - squares, self.redundancy - 3)

    def is_beaten_by(self, other: Fit) -> bool:
        """Whether another fit of as many pairs is closer than chance allows."""
        limit = fdtri(self.redundancy, other.redundancy, 1 - FALSE_ALARM)
        return bool(self.noise**2 > limit * other.noise**2)
