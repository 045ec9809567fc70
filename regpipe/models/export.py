"""Between the torch model and its weight file."""

import copy
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from regpipe.geometry.patches import Patches
from regpipe.models.descriptor import Descriptor
from regpipe.models.links import find_links
from regpipe.models.search import HostSearch
from regpipe.models.shape_config import ShapeConfig
from regpipe.models.shapes import ShapeNetwork
from regpipe.models.weights import Weights

# Patches a run. More overflow the cache, and a fixed count keeps a patch's result independent of
# its batch.
_BATCH = 16


def _example(model: Descriptor | ShapeNetwork) -> tuple[tuple[Any, ...], Sequence[str]]:
    """Inputs of the shapes that the graph will take, and their names."""
    if isinstance(model, ShapeNetwork):
        points = torch.zeros(1, model.config.points, 3)
        links = find_links(points, model.config, HostSearch())
        # The exporter takes a last dictionary for keyword arguments.
        return (points, links, {}), ["points", *links]
    patch = model.config.patch
    example = (
        torch.zeros(_BATCH, patch.anchors, patch.anchor_features),
        torch.zeros(3, patch.neighbours, _BATCH, patch.anchors),
        torch.zeros(_BATCH, patch.anchors),
    )
    return example, Patches._fields


def _onnx_graph(model: Descriptor | ShapeNetwork) -> bytes:
    example, names = _example(model)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists torchvision's operators
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            model, example, input_names=names, opset_version=20, verbose=False
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return proto.SerializeToString()


def to_weights(model: Descriptor | ShapeNetwork, training: dict[str, Any]) -> Weights:
    model = copy.deepcopy(model).cpu().eval()
    tensors = {name: value.numpy() for name, value in model.state_dict().items()}
    config: Any = model.config
    return Weights(config, tensors, _onnx_graph(model), training)


def to_model(weights: Weights) -> Any:
    """The `Descriptor` or `ShapeNetwork` that the weights are of."""
    kind = ShapeNetwork if isinstance(weights.config, ShapeConfig) else Descriptor
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        model = kind(weights.config)
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.tensors.items()})
    return model.eval()
