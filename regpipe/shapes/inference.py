"""Classes, parts and normals of clouds of any size, in any units."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from regpipe.config import nearest_name
from regpipe.errors import InputError
from regpipe.io import load_scan
from regpipe.models.weights import load_shape_weights
from regpipe.shapes.config import ShapeTask
from regpipe.shapes.data.shape_set import TO_Y_UP, Up, fair_sample, in_unit_ball, usable_rows
from regpipe.shapes.floor import without_floor
from regpipe.shapes.normals import patch_normals
from regpipe.shapes.runtime import LEAST_PROBABILITY, VOTES, predictor, vote

_LIKELY = 0.5  # without a calibrated limit, a class must be likelier than all others together
_PASSES = 32  # samples at a time


class Parts(NamedTuple):
    category: str
    labels: np.ndarray  # (N,) counted from 0 within the category; -1 for rows without coordinates


class Naming(NamedTuple):
    label: str | None  # None if the shape is none of the classes
    probabilities: dict[str, float]  # the likeliest first


def _turn(up: Up) -> np.ndarray:
    if up not in TO_Y_UP:
        raise InputError(f"up is {up!r}, but must be one of {', '.join(TO_Y_UP)}")
    return TO_Y_UP[up]


class _ShapeModel:
    task: ShapeTask

    def __init__(self, weights: str | Path | None = None, device: str = "cpu") -> None:
        self.weights = load_shape_weights(weights, self.task)
        self.config, self._predict = self.weights.config, predictor(self.weights, device)

    def _samples(
        self, points: np.ndarray, up: Up, most: int, name: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` samples of the network's size: their indices, and their points with y up."""
        size = self.config.points
        kept = fair_sample(points, size, name)
        chosen = np.resize(kept, (min(most, -(-len(kept) // size)), size))
        return chosen, in_unit_ball(points[chosen]) @ _turn(up)

    def _per_point(self, points: Any, up: Up, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The outputs at sampled points, and for every point its nearest of those, or else -1."""
        points = np.asarray(points, np.float64)
        chosen, samples = self._samples(points, up, _PASSES, name)
        seen, first = np.unique(chosen, return_index=True)
        outputs = self._predict(samples).reshape(chosen.size, -1)[first]
        finite, nearest = np.isfinite(points).all(1), np.full(len(points), -1)
        nearest[finite] = KDTree(points[seen]).query(points[finite], workers=-1)[1]
        return outputs, nearest


class Classifier(_ShapeModel):
    """The shipped ModelNet40 classifier, or weights from train-classifier."""

    task = "classifier"

    def __call__(self, source: Any, up: Up = "y") -> dict[str, float]:
        """Each class's probability, likeliest first. `source` is anything `register` takes."""
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "cloud"
        points = load_scan(source, name)
        kept = fair_sample(points, self.config.points, name)
        if not (thing := without_floor(points[kept] @ _turn(up))).all():
            points = points[kept[thing]]
        _, samples = self._samples(points, up, VOTES, name)
        shares = vote(self.weights, self._predict, samples)
        return {self.config.classes[label]: float(shares[label]) for label in np.argsort(-shares)}

    def name(self, source: Any, up: Up = "y") -> Naming:
        """The likeliest class, unless it is less likely than the weights' limit."""
        shares = self(source, up)
        label, share = next(iter(shares.items()))
        is_known = share >= self.weights.calibration.get(LEAST_PROBABILITY, _LIKELY)
        return Naming(label if is_known else None, shares)


class Segmenter(_ShapeModel):
    """Weights from train-segmenter."""

    task = "segmenter"

    def __call__(
        self, points: Any, up: Up = "y", category: str | None = None, name: str = "cloud"
    ) -> Parts:
        """The part of each of (N, 3) points. Without a category, the best-fitting one is taken."""
        classes = self.config.classes
        if category is not None and category not in classes:
            nearest_class = nearest_name(category, classes)
            raise InputError(f"these weights know no '{category}'; did you mean '{nearest_class}'?")
        logits, nearest = self._per_point(points, up, name)
        shares = softmax(logits, axis=1).sum(0)
        spans = {kind: self.config.part_slice(label) for label, kind in enumerate(classes)}
        category = category or max(classes, key=lambda kind: shares[spans[kind]].sum())
        labels = logits[:, spans[category]].argmax(1)
        return Parts(category, np.append(labels, -1).astype(np.int32)[nearest])


class NormalEstimator(_ShapeModel):
    """The shipped patch network, or weights from train-normals."""

    task = "normals"

    @property
    def is_oriented(self) -> bool:
        """Whether it was trained to give its normals a sign."""
        return bool(self.weights.training["recipe"]["oriented"])

    def __call__(self, points: Any, up: Up = "y", name: str = "cloud") -> np.ndarray:
        """(N, 3) float32 unit normals of (N, 3) points; NaN for rows without coordinates."""
        points, turn = np.asarray(points, np.float64), _turn(up)
        rows, normals = usable_rows(points, name), np.full(points.shape, np.nan, np.float32)
        if self.config.architecture == "patch":
            normals[rows] = self._by_patches(points[rows], name)
        else:
            normals[rows] = self._by_samples(points[rows], up, name) @ turn.T
        return normals

    def _by_patches(self, points: np.ndarray, name: str) -> np.ndarray:
        # Copies of a point would fill its patch.
        distinct, copies = np.unique(points, axis=0, return_inverse=True)
        if len(distinct) == 1:
            raise InputError(f"{name}: all its points are equal")
        return patch_normals(distinct, self.config.patch, self._predict)[copies]

    def _by_samples(self, points: np.ndarray, up: Up, name: str) -> np.ndarray:
        """A network for whole shapes sees each point in a sample of the whole."""
        normals = np.empty(points.shape, np.float32)
        groups = -(-len(points) // (_PASSES * self.config.points))
        order = np.random.default_rng(0).permutation(len(points))
        for group in map(np.sort, np.array_split(order, groups)):
            outputs, nearest = self._per_point(points[group], up, name)
            normals[group] = outputs[nearest]
        return normals
