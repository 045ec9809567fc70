"""Shapes as the networks take them: equally many points each, inside the unit ball."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from regpipe.errors import InputError

Up = Literal["x", "y", "z", "-x", "-y", "-z"]

# Rotations of row vectors that take each vertical axis to y, which is up for every network.
TO_Y_UP: dict[str, np.ndarray] = {
    "x": np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]], np.float32),
    "y": np.eye(3, dtype=np.float32),
    "z": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32),
}
TO_Y_UP |= {f"-{axis}": turn * np.array([1, -1, -1], np.float32) for axis, turn in TO_Y_UP.items()}

_MIN_POINTS = 10
_MOST_POINTS = 200_000  # enough to find a cloud's extent and fill its cells
_CELLS = 64  # across the radius, to even out the density


class Shape(NamedTuple):
    label: int
    points: np.ndarray  # (N, 3)
    targets: np.ndarray | None = None  # parts (N,), counted within the class; or normals (N, 3)


@dataclass(frozen=True)
class ShapeSet:
    classes: tuple[str, ...]
    labels: np.ndarray  # (S,) indices of classes
    points: np.ndarray  # (S, N, 3) float32; the first n of a shape are a fair sample of it
    targets: np.ndarray | None = None  # parts (S, N), or unit normals (S, N, 3)
    parts: tuple[int, ...] = ()  # how many each class has

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, chosen: np.ndarray) -> ShapeSet:
        targets = None if self.targets is None else self.targets[chosen]
        return replace(
            self, labels=self.labels[chosen], points=self.points[chosen], targets=targets
        )

    def numbered_as(self, classes: tuple[str, ...], parts: tuple[int, ...]) -> ShapeSet:
        """With the numbering of another list of classes, such as a trained network's."""
        if not classes:
            return self
        numbers = np.zeros(len(self.classes), np.int64)
        for label in np.unique(self.labels):
            name = self.classes[label]
            if name not in classes:
                raise InputError(f"the class {name} is not one of those trained on")
            numbers[label] = classes.index(name)
            if parts and self.parts[label] > parts[numbers[label]]:
                raise InputError(f"the class {name} has more parts than were trained on")
        return replace(self, classes=classes, parts=parts, labels=numbers[self.labels])

    def split(self, share: float) -> tuple[ShapeSet, ShapeSet]:
        """The rest, and that share of each class: the same shapes every time."""
        held_out, rng = np.zeros(len(self), bool), np.random.default_rng(0)
        for label in np.unique(self.labels):
            members = rng.permutation(np.flatnonzero(self.labels == label))
            held_out[members[: min(len(members) - 1, max(1, round(share * len(members))))]] = True
        return self.subset(~held_out), self.subset(held_out)


def in_unit_ball(points: np.ndarray) -> np.ndarray:
    """(..., N, 3) clouds about their centroids, with the farthest point at 1, as float32."""
    centred = points - points.mean(-2, keepdims=True)
    squares = np.einsum("...i,...i", centred, centred).max(-1)[..., None, None]
    return (centred / np.sqrt(np.where(squares > 0, squares, 1))).astype(np.float32)


def draw(total: int, count: int, ordered: bool = False) -> np.ndarray:
    """`count` of `total` indices, with repeats only if there are too few. `ordered` says that the
    first ones are already a fair sample."""
    keep_order = ordered or total == count
    order = np.arange(total) if keep_order else np.random.default_rng(0).permutation(total)
    return np.resize(order, count)


def usable_rows(points: np.ndarray, name: object) -> np.ndarray:
    """Those that have coordinates."""
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name}: has the shape {points.shape}; points need the shape (N, 3)")
    kept = np.flatnonzero(np.isfinite(points).all(1))
    if len(kept) < _MIN_POINTS:
        raise InputError(f"{name}: has {len(kept)} usable points, and {_MIN_POINTS} are needed")
    return kept


def fair_sample(points: np.ndarray, count: int, name: object) -> np.ndarray:
    """Indices of a user's cloud, of which the first `count` stand for its surface.

    Rows without coordinates and far strays are left out. Where there are points to spare, one of
    each small cell comes first, so that densely scanned spots count no more than the rest.
    """
    kept = usable_rows(points, name)
    if len(kept) > count:
        size = min(len(kept), _MOST_POINTS)
        kept = kept[np.random.default_rng(0).choice(len(kept), size, replace=False)]
    offsets = points[kept] - np.median(points[kept], axis=0)
    distances = np.linalg.norm(offsets, axis=1)
    radius = np.quantile(distances, 0.99)
    if not radius > 0:
        raise InputError(f"{name}: all its points are equal")
    near = distances <= 3 * radius
    if near.sum() <= 4 * count:
        return kept[near]
    cells = np.floor(offsets[near] * (_CELLS / radius)) @ (8.0 * _CELLS) ** np.arange(3)
    repeats = np.ones(len(cells), bool)
    repeats[np.unique(cells, return_index=True)[1]] = False
    return kept[near][np.argsort(repeats, kind="stable")]


def sampled(path: Path, shape: Shape, count: int, ordered: bool = False) -> Shape:
    """Between `count` and twice as many of a shape's points. Training draws from the spare ones."""
    if not len(shape.points) or not np.isfinite(shape.points).all():
        raise InputError(f"{path}: has no points, or some that are not finite")
    total = len(shape.points)
    chosen = draw(total, int(np.clip(total, count, 2 * count)), ordered)
    targets = None if shape.targets is None else shape.targets[chosen]
    if targets is not None and targets.ndim == 2:
        lengths = np.linalg.norm(targets, axis=1, keepdims=True)
        if not np.isfinite(lengths).all():
            raise InputError(f"{path}: has normals that are not finite")
        targets = (targets / np.maximum(lengths, 1e-12)).astype(np.float32)
    return Shape(shape.label, in_unit_ball(shape.points[chosen]), targets)


def stack(shapes: Sequence[Shape], classes: Sequence[str], parts: Sequence[int] = ()) -> ShapeSet:
    size = min((len(shape.points) for shape in shapes), default=0)
    targets = [shape.targets[:size] for shape in shapes if shape.targets is not None]
    return ShapeSet(
        tuple(classes),
        np.array([shape.label for shape in shapes], np.int64),
        np.array([shape.points[:size] for shape in shapes], np.float32),
        np.array(targets) if targets else None,
        tuple(parts),
    )
