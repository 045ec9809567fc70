"""Between a shape network and its weight file."""

from typing import Any

import torch

from regpipe.models.export import exported, restored
from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.links import find_links
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.models.search import HostSearch


def to_weights(model: ShapeNetwork, training: dict[str, Any]) -> Weights[ShapeConfig]:
    points = torch.zeros(1, model.config.points, 3)
    links = find_links(points, model.config, HostSearch())
    # The exporter takes a last dictionary for keyword arguments.
    return exported(model, model.config, (points, links, {}), ["points", *links], training)


def to_model(weights: Weights[ShapeConfig]) -> ShapeNetwork:
    return restored(ShapeNetwork, weights)
