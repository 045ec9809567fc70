"""Between a shape network and its weight file."""

from typing import Any

import torch

from regpipe.models.export import exported, restored
from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.links import find_links
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.models.patch_net import PatchNetwork
from regpipe.shapes.models.search import HostSearch

_PATCHES_A_RUN = 64  # more overflow the cache


def build_network(config: ShapeConfig) -> ShapeNetwork | PatchNetwork:
    return PatchNetwork(config) if config.architecture == "patch" else ShapeNetwork(config)


def example_inputs(config: ShapeConfig, count: int) -> tuple[Any, ...]:
    """For so many patches or shapes."""
    if config.architecture == "patch":
        return (torch.zeros(count, len(config.patch.thinning), config.patch.neighbours, 3),)
    points = torch.zeros(count, config.points, 3)
    return points, find_links(points, config, HostSearch())


def to_weights(
    model: ShapeNetwork | PatchNetwork, training: dict[str, Any]
) -> Weights[ShapeConfig]:
    config = model.config
    if config.architecture == "patch":
        example = example_inputs(config, _PATCHES_A_RUN)
        return exported(model, config, example, ["patches"], training)
    points, links = example_inputs(config, 1)
    # The exporter takes a last dictionary for keyword arguments.
    return exported(model, config, (points, links, {}), ["points", *links], training)


def to_model(weights: Weights[ShapeConfig]) -> ShapeNetwork | PatchNetwork:
    return restored(build_network, weights)
