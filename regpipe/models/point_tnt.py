"""Point-TnT (Berg, Oskarsson, O'Connor: Points to Patches, 2022), the backbone of every task.

B clouds have M anchors with k edges each. A local Transformer runs over each anchor's edges and a
global one over the anchors.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from regpipe.models.attention import attention
from regpipe.models.config import BackboneConfig


class Rotary(NamedTuple):
    """Each token's turn. In a head's features, the two halves are real and imaginary parts."""

    cos: Tensor  # (B, M, heads * head_width)
    sin: Tensor  # the same, negated on the real halves
    swap: Tensor  # (head_width, head_width): exchanges the halves, faster than a split and a join

    def swapped(self, features: Tensor) -> Tensor:
        return (features.reshape(-1, len(self.swap)) @ self.swap).view_as(features)

    def turn(self, features: Tensor) -> Tensor:
        return features * self.cos + self.swapped(features) * self.sin

    def turn_back(self, features: Tensor) -> Tensor:
        return features * self.cos - self.swapped(features) * self.sin


def pool(rows: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    # Not amax, whose gradient is NaN under torch.compile in bfloat16.
    return rows.max(dim).values, rows.mean(dim)


class TransformerLayer(nn.Module):
    """Pre-norm self-attention and MLP over (B, tokens, width).

    With `rotary`, queries, keys and values turn by their token's azimuth and the output turns
    back, so the layer sees only differences of azimuth. With no heads, only the MLP is left.
    """

    def __init__(self, width: int, heads: int, head_width: int, expansion: int) -> None:
        super().__init__()
        self.heads = heads
        if heads:
            inner = heads * head_width
            self.attention_norm = nn.LayerNorm(width)
            self.query, self.key, self.value = (nn.Linear(width, inner) for _ in range(3))
            self.merge = nn.Linear(inner, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, expansion * width)
        self.narrow = nn.Linear(expansion * width, width)

    def attend(self, tokens: Tensor, rotary: Rotary | None) -> Tensor:
        normed = self.attention_norm(tokens)
        parts = [linear(normed) for linear in (self.query, self.key, self.value)]
        if rotary is not None:
            parts = [rotary.turn(part) for part in parts]
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = attention(query, key, value).transpose(1, 2).flatten(2)
        return self.merge(mixed if rotary is None else rotary.turn_back(mixed))

    def forward(self, tokens: Tensor, rotary: Rotary | None = None) -> Tensor:
        if self.heads:
            tokens = tokens + self.attend(tokens, rotary)
        return tokens + self.narrow(functional.gelu(self.widen(self.mlp_norm(tokens))))


def _mix(linear: nn.Linear, columns: Tensor) -> Tensor:
    """A linear map along the first dimension."""
    mixed = torch.addmm(linear.bias[:, None], linear.weight, columns.flatten(1))
    return mixed.unflatten(1, columns.shape[1:])


def _normalise(norm: nn.LayerNorm, columns: Tensor) -> Tensor:
    centred = columns - columns.mean(0, keepdim=True)
    unit = centred * torch.rsqrt((centred * centred).mean(0, keepdim=True) + norm.eps)
    return unit * norm.weight[:, None, None] + norm.bias[:, None, None]


class EdgeLayer(TransformerLayer):
    """The same layer over (width, k, anchors).

    A few features of a few edges make matrices too small for BLAS. With the anchors innermost,
    a narrow layer is plain vector arithmetic, and several times faster.
    """

    def attend(self, tokens: Tensor, rotary: Rotary | None) -> Tensor:
        """The paper's heads are wider than its edges. Multiplying query by key weights, and value
        by merge weights, gives the same result at the edges' width, with one key for all heads."""
        width, head_width = tokens.shape[-1], self.query.out_features // self.heads
        if head_width < width:
            return super().attend(tokens, rotary)
        query, key, value, merge = (
            weight.unflatten(0, (self.heads, -1))
            for weight in (
                self.query.weight,
                self.key.weight,
                self.value.weight,
                self.merge.weight.T,
            )
        )
        key = key.mT * head_width**-0.5
        bias = (key @ self.query.bias.view(self.heads, -1, 1)).flatten()
        # The softmax cancels the keys' bias, but DDP waits for a gradient of every parameter.
        bias = bias + 0 * self.key.bias.sum()
        normed = self.attention_norm(tokens)
        asked = functional.linear(normed, (key @ query).flatten(0, 1), bias)
        weights = (asked.view(len(tokens), -1, width) @ normed.mT).softmax(-1)
        mixed = (weights @ normed).view_as(asked)
        return functional.linear(
            mixed, (value.mT @ merge).flatten(0, 1).T, self.merge(self.value.bias)
        )

    def forward(self, tokens: Tensor, rotary: Rotary | None = None) -> Tensor:
        if not self.heads or self.query.out_features > 16:
            return super().forward(tokens.permute(2, 1, 0).contiguous()).permute(2, 1, 0)
        normed = _normalise(self.attention_norm, tokens)
        query, key, value = (
            _mix(linear, normed).unflatten(0, (self.heads, -1))
            for linear in (self.query, self.key, self.value)
        )
        query = query * query.shape[1] ** -0.5
        logits = (key[:, :, :, None] * query[:, :, None]).sum(1, keepdim=True)
        # A softmax, spelled out: runtimes transpose for one that is not along the last dimension.
        weights = (logits - logits.amax(2, keepdim=True).detach()).exp()
        mixed = (weights * value[:, :, :, None]).sum(2) / weights.sum(2)
        tokens = tokens + _mix(self.merge, mixed.flatten(0, 1))
        hidden = functional.gelu(_mix(self.widen, _normalise(self.mlp_norm, tokens)))
        return tokens + _mix(self.narrow, hidden)


class PointTnT(nn.Module):
    def __init__(self, config: BackboneConfig, anchor_features: int = 3) -> None:
        super().__init__()
        width, edge = config.anchor_width, config.edge_width
        self.embed_anchors = nn.Linear(anchor_features, width)
        if config.local_blocks:
            self.embed_edges = nn.Linear(3, edge)
        self.local_layers = nn.ModuleList(
            EdgeLayer(edge, config.local_heads, config.local_head_width, config.expansion)
            for _ in range(config.local_blocks)
        )
        self.lifts = nn.ModuleList(nn.Linear(2 * edge, width) for _ in range(config.local_blocks))
        self.global_layers = nn.ModuleList(
            TransformerLayer(width, config.heads, config.head_width, config.expansion)
            for _ in range(config.blocks)
        )
        self.join = nn.Sequential(
            nn.LayerNorm(config.blocks * width),
            nn.Linear(config.blocks * width, config.feature_width),
            nn.GELU(),
        )
        # Whole frequencies make a full turn change nothing. Most are low: 0, 0, 0, 1, 1, 2, 3, 4.
        pairs = config.head_width // 2
        frequencies = (5 * ((torch.arange(pairs) + 0.5) / pairs) ** 1.8).long()
        picks = functional.one_hot(frequencies, 5).T.float()
        self.cos_picks = nn.Buffer(picks.repeat(1, 2 * config.heads), persistent=False)
        self.sin_picks = nn.Buffer(
            torch.cat([-picks, picks], dim=1).repeat(1, config.heads), persistent=False
        )
        self.swap = nn.Buffer(torch.eye(config.head_width).roll(pairs, 0), persistent=False)

    def _rotary(self, azimuths: Tensor) -> Rotary:
        angles = azimuths[..., None] * torch.arange(len(self.cos_picks), device=azimuths.device)
        return Rotary(angles.cos() @ self.cos_picks, angles.sin() @ self.sin_picks, self.swap)

    def forward(self, anchors: Tensor, edges: Tensor, azimuths: Tensor | None = None) -> Tensor:
        """Anchors (B, M, F), edges (3, k, B, M) and azimuths (B, M) to features (B, M, d_f)."""
        rotary = None if azimuths is None else self._rotary(azimuths)
        anchors = self.embed_anchors(anchors)
        if self.local_layers:
            edges = _mix(self.embed_edges, edges.flatten(2))
        outputs = []
        for block, global_layer in enumerate(self.global_layers):
            if block < len(self.local_layers):
                edges = self.local_layers[block](edges)
                anchors = anchors + self.lifts[block](torch.cat(pool(edges, 1)).T).view_as(anchors)
            anchors = global_layer(anchors, rotary)
            outputs.append(anchors)
        return self.join(torch.cat(outputs, dim=-1))
