"""From a backbone's tokens to a class, or to an output for every point."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.features import (
    EDGE_GAIN,
    edges_to,
    feature_count,
    gather,
    point_features,
)
from regpipe.shapes.models.links import Links
from regpipe.shapes.models.multi_scale import NormReLU


class ClassHead(nn.Module):
    def __init__(self, config: ShapeConfig, summary_width: int) -> None:
        super().__init__()
        head = config.head
        self.from_summary = nn.Linear(summary_width, head.widths[0], bias=False)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise([*head.widths, config.outputs]):
            norm = [NormReLU(inputs)] if head.norm == "batch" else [nn.LayerNorm(inputs), nn.ReLU()]
            self.layers.extend([*norm, nn.Dropout(head.dropout), nn.Linear(inputs, outputs)])

    def forward(self, summary: Tensor) -> Tensor:
        # Pooled features differ little between shapes, which bfloat16 would round away.
        with torch.autocast(summary.device.type, enabled=False):
            return self.layers(self.from_summary(summary.float()))


def _carrying(points: Tensor, places: Tensor, carriers: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (B, N, M) of each point's nearest tokens, and the offset to their weighted mean."""
    offsets = gather(places, carriers) - points[:, :, None]
    weights = 1 / (offsets.square().sum(-1) + 1e-4)
    weights = weights / weights.sum(-1, keepdim=True)
    matrix = weights.new_zeros(*points.shape[:2], places.shape[1]).scatter(2, carriers, weights)
    return matrix, EDGE_GAIN * (weights[..., None] * offsets).sum(2)


class PointHead(nn.Module):
    """A shared MLP over each point's features, joined to the shape's summary.

    Where tokens are a sample, a point takes its three nearest tokens' features by inverse squared
    distance, and adds its own. The first layer is linear, so it runs on the tokens before that.
    """

    def __init__(self, config: ShapeConfig, token_width: int, summary_width: int) -> None:
        super().__init__()
        self.config, width = config, config.head.widths[0]
        self.shared = ClassHead(config, summary_width)
        self.from_tokens = nn.Linear(token_width, width, bias=False)
        self.from_points = None
        if config.first_samples or config.head.moments:
            own = feature_count(config.octaves, config.head.moments)
            self.from_points = nn.Linear(own + 3 * bool(config.first_samples), width, bias=False)

    def forward(
        self, points: Tensor, places: Tensor, tokens: Tensor, summary: Tensor, links: Links
    ) -> Tensor:
        hidden = self.from_tokens(tokens) + self.shared.from_summary(summary)[:, None]
        if self.from_points is not None:
            edges = edges_to(points, points, links["around"]) if "around" in links else None
            own = point_features(points, edges, self.config.octaves, self.config.head.moments)
            if "carriers" in links:
                weights, offsets = _carrying(points, places, links["carriers"])
                hidden, own = weights @ hidden, torch.cat([own, offsets], dim=-1)
            hidden = hidden + self.from_points(own)
        return self.shared.layers(hidden)
