"""How much arithmetic a shape network does."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.export import example_inputs, to_model


def count_flops(weights: Weights[ShapeConfig]) -> int:
    """Of the matrix products for one shape or one patch, at two to a multiply-add."""
    inputs, model = example_inputs(weights.config, 1), to_model(weights)
    # The counter does not see into the fused attention of a CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter, torch.no_grad():
        model(*inputs)
    return counter.get_total_flops()
