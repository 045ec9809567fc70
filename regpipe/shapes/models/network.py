"""A network for whole shapes: either backbone, with the head of one task."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from regpipe.models.point_tnt import PointTnT, pool
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.features import edges_to, feature_count, gather, point_features
from regpipe.shapes.models.heads import ClassHead, PointHead
from regpipe.shapes.models.links import Links
from regpipe.shapes.models.multi_scale import MultiScaleTransformer


class ShapeNetwork(nn.Module):
    def __init__(self, config: ShapeConfig) -> None:
        super().__init__()
        self.config = config
        inputs = feature_count(config.octaves, config.moments)
        self.backbone: nn.Module
        if config.architecture == "point-tnt":
            self.backbone = PointTnT(config.point_tnt, inputs)
            width = config.point_tnt.feature_width
            summary = 2 * width
        else:
            self.backbone = MultiScaleTransformer(config.multi_scale, inputs)
            summary = width = config.multi_scale.encoders * config.multi_scale.widths[1]
        per_point = config.task != "classifier"
        self.head = PointHead(config, width, summary) if per_point else ClassHead(config, summary)

    def output_parameters(self) -> list[str]:
        """The names of the last layer's weight and bias, which depend on the classes."""
        head = self.head.shared if isinstance(self.head, PointHead) else self.head
        own = set(head.layers[-1].parameters())
        return [name for name, parameter in self.named_parameters() if parameter in own]

    def forward(self, points: Tensor, links: Links) -> Tensor:
        """From (B, N, 3) points in the unit ball and their links, by task: class logits (B, C),
        part logits (B, N, P) or unit normals (B, N, 3)."""
        config = self.config
        places = gather(points, links["anchors"]) if "anchors" in links else points
        edges = edges_to(points, places, links["neighbours"]) if config.reach else None
        anchors = point_features(places, edges, config.octaves, config.moments)
        if config.architecture == "point-tnt":
            local = None if edges is None else edges[:, : config.point_tnt.neighbours]
            tokens = self.backbone(anchors, local)
            summary = torch.cat(pool(tokens.float(), 1), dim=-1)
        else:
            tokens = self.backbone(anchors, edges, links.get("coarse", links["neighbours"]))
            summary = tokens.max(1).values
        if config.task == "classifier":
            return self.head(summary)
        outputs = self.head(points, places[:, : tokens.shape[1]], tokens, summary, links).float()
        return functional.normalize(outputs, dim=-1) if config.task == "normals" else outputs
