"""The shape networks as they are usually written: the baseline for timing, and a check on ours.

It has the same weights and results. It samples in a Python loop, finds neighbours for all points,
joins features on every edge, and spells its attention out.
"""

import copy
from types import MethodType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from regpipe.geometry.sampling import rows
from regpipe.models.point_tnt import TransformerLayer
from regpipe.shapes.models.multi_scale import NeighbourEmbedding, OffsetAttention
from regpipe.shapes.models.network import ShapeNetwork


class PlainSearch:
    def farthest(self, points: Tensor, count: int) -> Tensor:
        chosen = torch.zeros(len(points), count, dtype=torch.long, device=points.device)
        gaps = torch.full(points.shape[:2], torch.inf, device=points.device)
        for index in range(1, count):
            last = rows(points, chosen[:, index - 1 : index])
            gaps = gaps.minimum((points - last).square().sum(-1))
            chosen[:, index] = gaps.argmax(1)
        return chosen

    def nearest(self, points: Tensor, queries: Tensor, count: int) -> Tensor:
        if queries.shape[1] >= points.shape[1]:
            return torch.cdist(queries, points).topk(count, largest=False).indices
        return rows(self.nearest(points, points, count), torch.cdist(queries, points).argmin(-1))


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value


def _layer_attend(layer: Any, tokens: Tensor, rotary: None) -> Tensor:
    normed = layer.attention_norm(tokens)
    parts = (
        linear(normed).unflatten(-1, (layer.heads, -1)).transpose(1, 2)
        for linear in (layer.query, layer.key, layer.value)
    )
    return layer.merge(_attention(*parts).transpose(1, 2).flatten(2))


def _offset_attend(layer: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if layer.two_way:
        return (query @ key.mT).softmax(-2).softmax(-1) @ value
    return _attention(query, key, value)


def _embed(embedding: Any, sources: Tensor, centres: Tensor, neighbours: Any = None) -> Tensor:
    pooled = []
    for count, scale in zip(embedding.counts, embedding.scales, strict=True):
        ends = (
            sources[:, :, :count] if neighbours is None else rows(sources, neighbours[..., :count])
        )
        joined = torch.cat([ends, centres[:, :, None].expand(-1, -1, count, -1)], dim=-1)
        weight = torch.cat([scale.neighbour.weight, scale.centre.weight], dim=1)
        pooled.append(scale.norm(scale.deeper(functional.linear(joined, weight)).max(2).values))
    return torch.cat(pooled, dim=-1)


def plain_copy(model: ShapeNetwork) -> ShapeNetwork:
    model = copy.deepcopy(model)
    for kind, name, method in (
        (TransformerLayer, "attend", _layer_attend),
        (OffsetAttention, "attend", _offset_attend),
        (NeighbourEmbedding, "forward", _embed),
    ):
        for module in model.modules():
            if isinstance(module, kind):
                setattr(module, name, MethodType(method, module))
    return model
