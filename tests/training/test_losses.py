import math

import pytest
import torch

from regpipe.training import losses


def unit(*degrees):
    angles = torch.tensor(degrees).deg2rad()
    return torch.stack([angles.cos(), angles.sin()], dim=1)


OTHERS = ~torch.eye(2, dtype=torch.bool)


def test_hardest_contrastive_worked_example():
    # Unit vectors 60° apart are 1 apart, and at 120° √3, which is past the margin.
    first, second = unit(0.0, 120.0), unit(60.0, 120.0)
    pull = ((1 - 0.1) ** 2 + 0) / 2
    push = (1.4 - 1) ** 2 * 2 / 4  # first[1] and second[0] are each other's hardest negative
    assert losses.hardest_contrastive(first, second, OTHERS) == pytest.approx(pull + push)
    assert losses.hardest_contrastive(first, second, OTHERS & False) == pytest.approx(pull)


def test_info_nce_worked_example():
    expected = math.log(1 + math.exp(12 * (0.5 - 1)))
    both = unit(0.0, 60.0)
    assert losses.info_nce(both, both, OTHERS) == pytest.approx(expected, rel=1e-3)


def test_the_pose_loss_is_least_at_the_true_turn():
    first, second = unit(10.0, 200.0)[..., None], unit(50.0, 110.0)[..., None]
    cos, sin = losses.compass_turns(first, second)
    true = torch.tensor([40.0, -90.0]).deg2rad()
    torch.testing.assert_close(sin.diagonal().atan2(cos.diagonal()), true)
    right, wrong = (losses.pose_loss(torch.eye(2), cos, sin, t, OTHERS) for t in (true, true + 0.5))
    assert 0 < right < 0.1
    assert wrong - right == pytest.approx(12 * (1 - math.cos(0.5)), rel=1e-4)


def test_the_facing_loss_ignores_the_class_balance():
    logit = torch.zeros(1, requires_grad=True)
    losses.facing_loss(logit.expand(4), torch.tensor([1.0, 1, 1, 0])).backward()
    assert logit.grad == pytest.approx(0)
