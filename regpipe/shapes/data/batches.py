"""Training batches of shapes, each a function of the seed and its index alone."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from regpipe.shapes.data.scanning import scanned
from regpipe.shapes.data.shape_set import ShapeSet, in_unit_ball


@dataclass(frozen=True)
class AugmentationConfig:
    """Lengths are in units of the shape's radius."""

    resample: bool = True  # draw the points anew, where a shape has spare ones
    stretch: float = 1.25  # each axis is scaled by a factor from 1 / stretch to stretch
    mirror: bool = False  # along x, half of the time
    rotation: Literal["none", "up", "any"] = "none"  # "up" turns about y
    rotated_share: float = 1.0  # of the shapes; the others keep the heading that they came in
    refit: bool = True  # back into the unit ball after those
    shift: float = 0.02
    jitter: float = 0.0  # a standard deviation
    rsmix: float = 0.0  # the share of batches that are mixed; for classifiers
    scanned: float = 0.0  # the share of shapes that are made partial and noisy; for classifiers
    strangers: float = 0.0  # the share that give way to shapes of no class; for classifiers

    def __post_init__(self) -> None:
        if not 1 <= self.stretch < np.inf:
            raise ValueError(f"stretch must be at least 1, not {self.stretch}")
        shares = self.shift, self.jitter, self.rsmix, self.rotated_share
        if not all(0 <= value <= 1 for value in (*shares, self.scanned, self.strangers)):
            raise ValueError(
                "shift, jitter, rsmix, rotated_share, scanned and strangers must be from 0 to 1"
            )


class Batch(NamedTuple):
    points: np.ndarray  # (B, N, 3)
    labels: np.ndarray  # (B,)
    targets: np.ndarray  # class shares (B, C), parts (B, N) or normals (B, N, 3)

    @property
    def of_classes(self) -> bool:
        return self.targets.dtype.kind == "f" and self.targets.ndim == 2


def plain_batch(shapes: ShapeSet, chosen: np.ndarray, points: np.ndarray) -> Batch:
    """Those points of those shapes, unchanged."""
    labels = shapes.labels[chosen]
    if shapes.targets is None:
        targets = (labels[:, None] == np.arange(len(shapes.classes))).astype(np.float32)
    else:
        targets = shapes.targets[chosen].take(points, 1)
    return Batch(shapes.points[chosen].take(points, 1), labels, targets)


def evaluation_batches(shapes: ShapeSet, points: int, size: int) -> list[Batch]:
    """Every shape once, in order, with its first points."""
    groups = np.split(np.arange(len(shapes)), range(size, len(shapes), size))
    batches = [plain_batch(shapes, group, np.arange(points)) for group in groups]
    return [batch._replace(points=in_unit_ball(batch.points)) for batch in batches]


def rsmix(batch: Batch, rng: np.random.Generator) -> Batch:
    """RSMix (Lee et al. 2021): a ball of each shape, of at most half its points, gives way to a
    ball from another shape. The labels mix by their shares of the points."""
    points, targets = batch.points.copy(), batch.targets.copy()
    size, radius = points.shape[1], rng.uniform()

    def ball(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = cloud[rng.integers(size)]
        inside = np.flatnonzero(np.linalg.norm(cloud - centre, axis=1) <= radius)
        return centre, rng.permutation(inside)[: size // 2]

    for index, donor in enumerate(rng.permutation(len(points))):
        (centre, removed), (origin, added) = ball(batch.points[index]), ball(batch.points[donor])
        points[index, removed] = batch.points[donor, np.resize(added, len(removed))]
        points[index, removed] += centre - origin
        targets[index] += len(removed) / size * (batch.targets[donor] - batch.targets[index])
    return Batch(points, batch.labels, targets)


def _linear_maps(config: AugmentationConfig, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 3, 3) maps of row vectors."""
    maps = np.eye(3) * config.stretch ** rng.uniform(-1, 1, (count, 1, 3))
    if config.mirror:
        maps[:, 0, 0] *= rng.choice([-1, 1], count)
    if config.rotation != "none":
        # Quaternions about y, or about any axis.
        turns = rng.normal(size=(count, 4)) * ([0, 1, 0, 1] if config.rotation == "up" else 1)
        turned = rng.random(count) < config.rotated_share
        maps[turned] = (maps @ Rotation.from_quat(turns).as_matrix())[turned]
    return maps.astype(np.float32)


def augment(batch: Batch, config: AugmentationConfig, rng: np.random.Generator) -> Batch:
    if batch.of_classes and rng.random() < config.rsmix:
        batch = rsmix(batch, rng)
    count = len(batch.points)
    maps = _linear_maps(config, count, rng)
    points, targets = batch.points @ maps, batch.targets
    if config.refit:
        points = in_unit_ball(points)
    if config.scanned and batch.of_classes:
        for index in np.flatnonzero(rng.random(count) < config.scanned):
            points[index] = scanned(points[index], rng)
    points += rng.uniform(-config.shift, config.shift, (count, 1, 3)).astype(np.float32)
    if config.jitter:
        points += config.jitter * rng.standard_normal(points.shape, np.float32)
    if targets.ndim == 3:  # Normals follow the inverse transpose.
        targets = targets @ np.linalg.inv(maps).mT
        targets /= np.sqrt(np.einsum("...i,...i", targets, targets) + 1e-12)[..., None]
    return Batch(points, batch.labels, targets)


@dataclass(frozen=True)
class ShapeBatches:
    """`len` batches make a pass over the shapes. Later indices go on into further passes."""

    shapes: ShapeSet
    points: int
    size: int
    augmentation: AugmentationConfig
    seed: int
    strangers: np.ndarray | None = None  # (S, points, 3) shapes of no class

    def __len__(self) -> int:
        return max(1, len(self.shapes) // self.size)

    def __getitem__(self, index: int) -> Batch:
        lap, step = divmod(index, len(self))
        order = np.random.default_rng([self.seed, 0, lap]).permutation(len(self.shapes))
        rng = np.random.default_rng([self.seed, 1, index])
        pool = self.shapes.points.shape[1] if self.augmentation.resample else self.points
        chosen = order[step * self.size : (step + 1) * self.size]
        batch = plain_batch(self.shapes, chosen, rng.permutation(pool)[: self.points])
        if self.strangers is not None and batch.of_classes:
            swapped = rng.random(len(chosen)) < self.augmentation.strangers
            batch.points[swapped] = rng.choice(self.strangers, swapped.sum())
            batch.targets[swapped] = 1 / len(self.shapes.classes)
        return augment(batch, self.augmentation, rng)
