"""Scaled dot-product attention, by whichever route is faster."""

import torch
from torch import Tensor
from torch.nn import functional


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Over (B, heads, tokens, head_width)."""
    # The fused kernel is slower on narrow heads, and its gradient is in bfloat16 on a CPU.
    slow_gradient = query.requires_grad and query.is_cpu and query.dtype == torch.bfloat16
    if query.shape[-1] > 16 and not slow_gradient:
        return functional.scaled_dot_product_attention(query, key, value)
    return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
