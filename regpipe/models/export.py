"""Between the torch model and its weight file."""

import copy
import logging
import warnings
from typing import Any

import torch

from regpipe.geometry.patches import Patches
from regpipe.models.descriptor import Descriptor
from regpipe.models.weights import Weights

# Patches a run. More overflow the cache, and a fixed count keeps a patch's result independent of
# its batch.
_BATCH = 16


def _onnx_graph(model: Descriptor) -> bytes:
    patch = model.config.patch
    example = (
        torch.zeros(_BATCH, patch.anchors, patch.anchor_features),
        torch.zeros(3, patch.neighbours, _BATCH, patch.anchors),
        torch.zeros(_BATCH, patch.anchors),
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists torchvision's operators
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            model, example, input_names=Patches._fields, opset_version=20, verbose=False
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    return proto.SerializeToString()


def to_weights(model: Descriptor, training: dict[str, Any]) -> Weights:
    model = copy.deepcopy(model).cpu().eval()
    tensors = {name: value.numpy() for name, value in model.state_dict().items()}
    return Weights(model.config, tensors, _onnx_graph(model), training)


def to_model(weights: Weights) -> Descriptor:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        model = Descriptor(weights.config)
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.tensors.items()})
    return model.eval()
