"""Which target of one list is which of the other: by name, or by the triangles that they form."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations

import numpy as np
from scipy.spatial import KDTree

MOST_UNNAMED = 200  # targets in a list; they form 1.3 million triangles
_TRIANGLES = 3000  # of the source, that are sought in the target
_PROPOSALS = 60
_COMPARED = 4  # triangles of the target that each is compared with
_ORDERS = np.array(list(permutations(range(3))))


def triples(count: int, most: int | None = None) -> np.ndarray:
    """(K, 3): every choice of three rows, or about `most` of them at random."""
    if most is None:
        rising = np.triu(np.ones((count, count), bool), 1)
        return np.argwhere(rising[:, :, None] & rising)
    if math.comb(count, 3) <= most:
        return np.array(list(combinations(range(count), 3)), int).reshape(-1, 3)
    drawn = np.sort(np.random.default_rng(0).integers(count, size=(most, 3)))
    return drawn[(np.diff(drawn) > 0).all(axis=1)]


class ByName:
    """Pairs are (K, 2) rows of the source and the target. Names allow only the given ones."""

    def __init__(self, named: np.ndarray) -> None:
        self.named = named
        self.choices = math.comb(len(named), 3)  # ways to pair three targets

    def proposals(self) -> Iterator[np.ndarray]:
        yield self.named
        yield from self.named[triples(len(self.named), _PROPOSALS)]

    def rivals(self, pairs: np.ndarray, tolerance: float) -> Iterator[np.ndarray]:
        return iter(())

    def pairs(self, moved: np.ndarray) -> np.ndarray:
        return self.named


class ByDistance:
    """Any target may be any other. Triangles with equal sides propose pairs."""

    def __init__(self, source: np.ndarray, target: np.ndarray, is_scaled: bool) -> None:
        self.source, self.target, self.is_scaled = source, target, is_scaled
        self.choices = math.comb(len(source), 3) * math.perm(len(target), 3)
        self._nearest = KDTree(target)

    @cached_property
    def _triangles(self) -> np.ndarray:
        return triples(len(self.target))

    def _sides(self, points: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """Under a free scale, as shares of the perimeter."""
        sides = np.linalg.norm(points[:, None] - points, axis=2)[corners, np.roll(corners, 1, 1)]
        return sides / sides.sum(axis=1, keepdims=True).clip(1e-300) if self.is_scaled else sides

    @cached_property
    def _shapes(self) -> KDTree:
        return KDTree(self._sides(self.target, self._triangles), balanced_tree=False)

    def proposals(self) -> Iterator[np.ndarray]:
        """The triangles that agree best for their size."""
        corners = triples(len(self.source), _TRIANGLES)[:, _ORDERS].reshape(-1, 3)
        sides = self._sides(self.source, corners)
        count = min(_COMPARED, len(self._triangles))
        gaps, found = self._shapes.query(sides, list(range(1, count + 1)))
        misfits = gaps / sides.min(axis=1, keepdims=True).clip(1e-300)
        for index in np.argsort(misfits, axis=None, kind="stable")[:_PROPOSALS]:
            yield np.column_stack([corners[index // count], self._triangles[found.flat[index]]])

    def rivals(self, pairs: np.ndarray, tolerance: float) -> Iterator[np.ndarray]:
        """Every other place in the target for a wide triangle of these pairs."""
        corners = pairs[triples(len(pairs), _PROPOSALS)]
        first, second, third = self.target[corners[..., 1]].transpose(1, 0, 2)
        widest = corners[np.linalg.norm(np.cross(second - first, third - first), axis=1).argmax()]
        if self.is_scaled:
            tolerance /= np.ptp(self.target[widest[:, 1]], axis=0).max()
        orders = widest[_ORDERS, 0]
        places = self._shapes.query_ball_point(self._sides(self.source, orders), tolerance)
        for order, found in zip(orders, places, strict=True):
            for triangle in self._triangles[found[:_PROPOSALS]]:
                yield np.column_stack([order, triangle])

    def pairs(self, moved: np.ndarray) -> np.ndarray:
        """Each moved target and the one nearest to it, unless another lies nearer to that."""
        gaps, partners = self._nearest.query(moved)
        order = np.argsort(gaps, kind="stable")
        rows = np.sort(order[np.unique(partners[order], return_index=True)[1]])
        return np.column_stack([rows, partners[rows]])


Pairing = ByName | ByDistance
