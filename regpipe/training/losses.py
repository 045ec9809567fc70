"""Losses over B matching patches: row i of the first view matches row i of the second.

`negatives` is a (B, B) mask of the combinations that are known not to match.
"""

import torch
from torch import Tensor
from torch.nn import functional

_SHARPNESS = 12.0  # 1 / temperature


def hardest_contrastive(
    first: Tensor,
    second: Tensor,
    negatives: Tensor,
    positive_margin: float = 0.1,
    negative_margin: float = 1.4,
) -> Tensor:
    """Pull matches together, and push away each descriptor's nearest negative (FCGF, DIP)."""
    distances = (2 - 2 * first @ second.T).clamp_min(1e-6).sqrt()
    pull = (distances.diagonal() - positive_margin).relu().square().mean()
    others = distances.masked_fill(~negatives, negative_margin)
    hardest = torch.cat([others.amin(0), others.amin(1)])
    return pull + (negative_margin - hardest).relu().square().mean()


def _pick_the_match(logits: Tensor, true_logits: Tensor, negatives: Tensor) -> Tensor:
    allowed = negatives | torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    logits = logits.masked_fill(~allowed, -torch.inf)
    return ((logits.logsumexp(0) + logits.logsumexp(1)) / 2 - true_logits).mean()


def info_nce(first: Tensor, second: Tensor, negatives: Tensor) -> Tensor:
    """The cross-entropy of picking the match from the batch."""
    logits = _SHARPNESS * first @ second.T
    return _pick_the_match(logits, logits.diagonal(), negatives)


def compass_turns(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The turn from each first compass to each second: (B, B) cos and sin, times their likeness."""
    quarter_turned = torch.stack([-first[:, 1], first[:, 0]], dim=1)
    return first.flatten(1) @ second.flatten(1).T, quarter_turned.flatten(1) @ second.flatten(1).T


def pose_loss(
    likeness: Tensor, cos: Tensor, sin: Tensor, turns: Tensor, negatives: Tensor
) -> Tensor:
    """The cross-entropy of picking the match together with its true turn about the axis.

    A candidate's logit at an angle is its descriptor's likeness plus its compass's agreement with
    that angle. Over all angles that integrates to a Bessel function.
    """
    strength = _SHARPNESS * (cos.square() + sin.square() + 1e-8).sqrt()
    logits = _SHARPNESS * likeness + strength + torch.special.i0e(strength).log()
    agreement = cos.diagonal() * turns.cos() + sin.diagonal() * turns.sin()
    true_logits = _SHARPNESS * (likeness.diagonal() + agreement)
    # A sharp, right turn makes the density exceed 1; the offset keeps the loss above zero.
    return _pick_the_match(logits, true_logits, negatives) + 2.2


def facing_loss(logits: Tensor, facing: Tensor) -> Tensor:
    """Cross-entropy with both sides weighted alike, so that a logit of 0 means no evidence."""
    losses = functional.binary_cross_entropy_with_logits(logits, facing, reduction="none")
    weights = torch.where(facing > 0, 1 - facing.mean(), facing.mean())
    return (losses * weights).sum() / weights.sum().clamp_min(1e-6)
