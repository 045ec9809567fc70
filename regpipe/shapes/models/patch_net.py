"""A normal from one patch: planes fitted in turn, with weights that a small network gives."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from regpipe.shapes.config import ShapeConfig

_HEIGHT_GAINS = 4.0, 24.0  # heights above a plane are small against a patch's radius
_RIDGE = 1e-5  # of a covariance's trace; keeps the fit to a line or a point finite
_TINY = 1e-12


def _fit_plane(points: Tensor, weights: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the normal (B, 1, 3) of (B, K, 3) points with (B, K, 1) weights.

    Two steps of inverse iteration from the last normal stand in for an eigenvector, which ONNX
    lacks, and whose gradient is unbounded.
    """
    centre = weights.mT @ points
    spread = (weights * (points - centre)).mT @ (points - centre)
    identity = torch.eye(3, device=points.device)
    spread = spread / ((spread * identity).sum((1, 2), keepdim=True) + _TINY) + _RIDGE * identity
    adjugate = torch.linalg.cross(spread.roll(-1, 1), spread.roll(-2, 1))
    for _ in range(2):
        normal = functional.normalize(normal @ adjugate, dim=-1)
    return centre, normal


class Round(nn.Module):
    """Updates each neighbour's features from its place against the last plane, and from all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.place = nn.Linear(2 + 2 * len(_HEIGHT_GAINS), width)
        self.own = nn.Linear(width, width)
        self.context = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.weigh = nn.Linear(width, 1)

    def forward(self, features: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, K, width) and (B, K, 2) to new features, and the logarithms of weights."""
        heights = torch.cat([heights, *((gain * heights).tanh() for gain in _HEIGHT_GAINS)], -1)
        hidden = self.own((features + self.place(heights)).relu())
        pooled = torch.cat([hidden.max(1).values, hidden.mean(1)], -1)
        features = features + (hidden + self.context(pooled)[:, None]).relu()
        return features, self.weigh(features)


class PatchNetwork(nn.Module):
    def __init__(self, config: ShapeConfig) -> None:
        super().__init__()
        self.config, width = config, config.patch.width
        self.embed = nn.Linear(5, width)
        self.levels = nn.Parameter(torch.zeros(len(config.patch.thinning), 1, width))
        self.rounds = nn.ModuleList(Round(width) for _ in range(config.patch.rounds))
        # A plane is biased where the surface curves.
        self.correct = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))
        for parameter in self.correct[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, patches: Tensor) -> Tensor:
        """From `PatchCutter`'s patches to (B, 3) unit normals in their frames."""
        lengths = (patches.square().sum(-1, keepdim=True) + _TINY).sqrt()
        radii = lengths[:, :, -1:].expand_as(lengths)
        inputs = torch.cat([patches / radii, lengths / radii, radii.log() / 2], -1)
        features = (self.embed(inputs) + self.levels).flatten(1, 2)
        points, radii = patches.flatten(1, 2), radii.flatten(1, 2)
        centre = points[:, : patches.shape[2]].mean(1, keepdim=True)
        normal = torch.eye(3, device=points.device)[2].expand_as(centre)
        for step in self.rounds:
            heights = points @ normal.mT
            heights = torch.cat([heights, heights - centre @ normal.mT], -1) / radii
            features, scores = step(features, heights)
            # Far neighbours have more leverage, which the radii take back.
            weights = (scores.float() - 2 * radii.log()).mT.softmax(-1).mT
            with torch.autocast(points.device.type, enabled=False):
                centre, normal = _fit_plane(points, weights, normal)
        return functional.normalize(normal + self.correct(weights.mT @ features), dim=-1)[:, 0]
