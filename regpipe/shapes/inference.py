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
from regpipe.shapes.data.shape_set import TO_Y_UP, Up, fair_sample, in_unit_ball
from regpipe.shapes.runtime import VOTES, predictor, vote

_PASSES = 32


class Parts(NamedTuple):
    category: str
    labels: np.ndarray  # (N,) counted from 0 within the category; -1 for rows without coordinates


class _ShapeModel:
    task: ShapeTask

    def __init__(self, weights: str | Path | None = None, device: str = "cpu") -> None:
        self.weights = load_shape_weights(weights, self.task)
        self.config, self._predict = self.weights.config, predictor(self.weights, device)

    def _samples(
        self, points: np.ndarray, up: Up, most: int, name: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` samples of the network's size: their indices, and their points with y up."""
        if up not in TO_Y_UP:
            raise InputError(f"up is {up!r}, but must be one of {', '.join(TO_Y_UP)}")
        size = self.config.points
        kept = fair_sample(points, size, name)
        chosen = np.resize(kept, (min(most, -(-len(kept) // size)), size))
        return chosen, in_unit_ball(points[chosen]) @ TO_Y_UP[up]

    def _per_point(self, points: Any, up: Up, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The outputs at sampled points, and for every point its nearest of those, or else -1."""
        points = np.asarray(points, np.float64)
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"{name}: has the shape {points.shape}; points need the shape (N, 3)")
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
        _, samples = self._samples(load_scan(source, name), up, VOTES, name)
        shares = vote(self.weights, self._predict, samples)
        return {self.config.classes[label]: float(shares[label]) for label in np.argsort(-shares)}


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
    """Weights from train-normals."""

    task = "normals"

    def __call__(self, points: Any, up: Up = "y", name: str = "cloud") -> np.ndarray:
        """(N, 3) float32 unit normals of (N, 3) points; NaN for rows without coordinates."""
        normals, nearest = self._per_point(points, up, name)
        return np.vstack([normals @ TO_Y_UP[up].T, np.full(3, np.nan, np.float32)])[nearest]
