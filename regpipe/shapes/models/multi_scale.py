"""The multi-scale Transformer (Gao and Li: An improved point cloud Transformer), which extends PCT.

Two neighbour embeddings at several scales, a learned position, then encoders with offset attention.
"""

import torch
from torch import Tensor, nn

from regpipe.models.attention import attention
from regpipe.shapes.config import MultiScaleConfig
from regpipe.shapes.models.features import gather


class NormReLU(nn.BatchNorm1d):
    """Batch norm over the last dimension, then ReLU."""

    def forward(self, features: Tensor) -> Tensor:
        # Compiled in bfloat16, the norm's gradient is far off where means dwarf the spread.
        normed = super().forward(features.flatten(0, -2).float())
        return normed.relu().to(features.dtype).view_as(features)


class Scale(nn.Module):
    """A shared MLP over each neighbour's features joined to its centre's, and a max-pool.

    The first layer is kept as two maps, one for each half of its input, so that it runs once a
    point and not once an edge. The last norm follows the pool for the same reason.
    """

    def __init__(self, inputs: int, centre_inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.neighbour = nn.Linear(inputs, width, bias=False)
        self.centre = nn.Linear(centre_inputs, width, bias=False)
        self.deeper = nn.Sequential()
        for _ in range(layers - 1):
            self.deeper.extend([NormReLU(width), nn.Linear(width, width, bias=False)])
        self.norm = NormReLU(width)

    def forward(self, mapped: Tensor, centres: Tensor) -> Tensor:
        """From `neighbour`'s outputs (B, M, k, width) and the centres' features (B, M, F)."""
        if not self.deeper:
            return self.norm(mapped.max(2).values + self.centre(centres))
        return self.norm(self.deeper(mapped + self.centre(centres)[:, :, None]).max(2).values)


class NeighbourEmbedding(nn.Module):
    def __init__(self, config: MultiScaleConfig, inputs: int, centre_inputs: int, width: int):
        super().__init__()
        self.counts, count = config.scales, len(config.scales)
        self.scales = nn.ModuleList(
            Scale(inputs, centre_inputs, (width + index) // count, config.edge_layers)
            for index in range(count)
        )

    def forward(self, sources: Tensor, centres: Tensor, neighbours: Tensor | None = None) -> Tensor:
        """`sources` are edges (B, M, k, 3), or features (B, N, F) that `neighbours` index."""
        pooled = []
        for count, scale in zip(self.counts, self.scales, strict=True):
            assert isinstance(scale, Scale)
            if neighbours is None:
                mapped = scale.neighbour(sources[:, :, :count])
            else:
                mapped = gather(scale.neighbour(sources), neighbours[:, :, :count])
            pooled.append(scale(mapped, centres))
        return torch.cat(pooled, dim=-1)


class OffsetAttention(nn.Module):
    """out = in + ReLU(BN(Linear(in - attention(in)))), over (B, tokens, width)."""

    def __init__(self, width: int, heads: int, two_way: bool) -> None:
        super().__init__()
        self.heads, self.two_way = heads, two_way
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.offset = nn.Sequential(nn.Linear(width, width, bias=False), NormReLU(width))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if not self.two_way:
            return attention(query, key, value)
        # With keys as rows, the softmax across queries runs along memory. Its results lie in
        # [0, 1], so the one across keys needs no maximum, and can divide after the product.
        weights = (key @ query.mT).softmax(-1).exp()
        return weights.mT @ value / weights.sum(-2)[..., None]

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return tokens + self.offset(tokens - self.attend(*parts).transpose(1, 2).flatten(2))


class MultiScaleTransformer(nn.Module):
    def __init__(self, config: MultiScaleConfig, anchor_features: int = 3) -> None:
        super().__init__()
        fine, width = config.widths
        self.fine = NeighbourEmbedding(config, 3, anchor_features, fine)
        self.coarse = NeighbourEmbedding(config, fine, fine, width)
        self.position = None
        if config.position:
            self.position = nn.Sequential(
                nn.Linear(anchor_features, width), NormReLU(width), nn.Linear(width, width)
            )
        self.encoders = nn.ModuleList(
            OffsetAttention(width, config.heads, config.softmax == "two-way")
            for _ in range(config.encoders)
        )

    def forward(self, anchors: Tensor, edges: Tensor, neighbours: Tensor) -> Tensor:
        """Anchors (B, M, F) and edges (3, k, B, M) to features (B, M', encoders * width).

        `neighbours` (B, M', k) are the nearest anchors of the first M' anchors.
        """
        count = neighbours.shape[1]
        fine = self.fine(edges.permute(2, 3, 1, 0), anchors)
        tokens = self.coarse(fine, fine[:, :count], neighbours)
        if self.position is not None:
            tokens = tokens + self.position(anchors[:, :count])
        outputs = []
        for encoder in self.encoders:
            tokens = encoder(tokens)
            outputs.append(tokens)
        return torch.cat(outputs, dim=-1)
