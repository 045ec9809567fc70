"""Between a torch model and its weight file."""

import copy
import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from regpipe.geometry.patches import Patches
from regpipe.models.config import DescriptorConfig
from regpipe.models.descriptor import Descriptor
from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig

# Patches a run. More overflow the cache, and a fixed count keeps a patch's result independent of
# its batch.
_BATCH = 16


def _onnx_graph(model: nn.Module, example: tuple[Any, ...], names: Sequence[str]) -> bytes:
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


def exported[Config: (DescriptorConfig, ShapeConfig)](
    model: nn.Module,
    config: Config,
    example: tuple[Any, ...],
    names: Sequence[str],
    training: dict[str, Any],
) -> Weights[Config]:
    """`example` holds inputs of the shapes that the graph will take, and `names` their names."""
    model = copy.deepcopy(model).cpu().eval()
    tensors = {name: value.numpy() for name, value in model.state_dict().items()}
    return Weights(config, tensors, _onnx_graph(model, example, names), training)


def restored[Config: (DescriptorConfig, ShapeConfig), Model: nn.Module](
    build: Callable[[Config], Model], weights: Weights[Config]
) -> Model:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        model = build(weights.config)
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.tensors.items()})
    return model.eval()


def to_weights(model: Descriptor, training: dict[str, Any]) -> Weights[DescriptorConfig]:
    patch = model.config.patch
    example = (
        torch.zeros(_BATCH, patch.anchors, patch.anchor_features),
        torch.zeros(3, patch.neighbours, _BATCH, patch.anchors),
        torch.zeros(_BATCH, patch.anchors),
    )
    return exported(model, model.config, example, Patches._fields, training)


def to_model(weights: Weights[DescriptorConfig]) -> Descriptor:
    return restored(Descriptor, weights)
