"""The patch descriptor: Point-TnT with three small heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from regpipe.models.config import DescriptorConfig
from regpipe.models.point_tnt import PointTnT, pool


class Descriptor(nn.Module):
    def __init__(self, config: DescriptorConfig) -> None:
        super().__init__()
        self.config = config
        width = config.backbone.feature_width
        self.backbone = PointTnT(config.backbone, config.patch.anchor_features)
        self.head = nn.Sequential(
            nn.LayerNorm(2 * width),
            nn.Linear(2 * width, config.head_width),
            nn.GELU(),
            nn.Linear(config.head_width, config.outputs + 1),
        )
        self.compass = nn.Linear(width, 2 * config.compass, bias=False) if config.compass else None

    def forward(
        self, anchors: Tensor, edges: Tensor, azimuths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For B patches:

        - descriptors (B, outputs) of unit length;
        - compasses (B, 2, compass): x and y parts of vectors that turn with the patch;
        - facing (B,): the log odds that the axis points to the side that the sensor was on.
        """
        radial = self.config.patch.frame == "axis"
        features = self.backbone(anchors, edges, azimuths if radial else None)
        summary = self.head(torch.cat(pool(features, 1), dim=-1)).float()
        descriptors = functional.normalize(summary[:, 1:], dim=-1)
        facing = summary[:, 0] if self.config.facing else torch.zeros_like(summary[:, 0])
        if self.compass is None:
            return descriptors, summary.new_zeros(len(summary), 2, 0), facing
        # Each anchor votes for vectors in its own radial frame; their sum is in the patch's frame.
        outward = torch.stack([azimuths.cos(), azimuths.sin()], dim=1)
        votes = outward @ (features - features.mean(1, keepdim=True) * radial)
        out, around = self.compass(votes).float().chunk(2, dim=-1)
        compasses = torch.cat([out[:, 0] - around[:, 1], out[:, 1] + around[:, 0]], dim=-1)
        return descriptors, functional.normalize(compasses, dim=-1).unflatten(-1, (2, -1)), facing
