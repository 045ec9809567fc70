"""The probability below which a classifier says that a shape is none of its classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from regpipe.models.weights import load_shape_weights, save_weights
from regpipe.shapes.data.scanning import scanned
from regpipe.shapes.data.shape_set import ShapeSet, in_unit_ball
from regpipe.shapes.runtime import LEAST_PROBABILITY, predictor, vote

_GIVEN_UP = 0.05  # of the right answers, so as to refuse strangers
_FEWEST, _MOST = 40, 500  # shapes; fewer cannot show so small a share


def calibrate_doubt(file: Path, unseen: ShapeSet, device: str) -> None:
    """Fit the limit on validation shapes, and store it in the weights `file`."""
    weights, rng = load_shape_weights(file), np.random.default_rng(0)
    if len(unseen) < _FEWEST or LEAST_PROBABILITY in weights.calibration:
        return
    predict, right = predictor(weights, device), []
    for number, index in enumerate(rng.permutation(len(unseen))[:_MOST]):
        points = in_unit_ball(unseen.points[index, : weights.config.points])
        if number % 2 and weights.training["recipe"]["augmentation"]["scanned"]:
            points = scanned(points, rng)
        shares = vote(weights, predict, points[None])
        if shares.argmax() == unseen.labels[index]:
            right.append(shares.max())
    if right:
        limit = float(np.quantile(right, _GIVEN_UP))
        save_weights(file, replace(weights, calibration={LEAST_PROBABILITY: limit}))
