"""Fit the verify stage's network to searches whose answers are known."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from regpipe.evaluation.cases import Labelled
from regpipe.geometry.transforms import invert
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.search.pool import chances
from regpipe.pipeline.search.poses import SAME_POSE

_HIDDEN = 24
_MEMBERS = 8  # networks from different starts, whose mean is steadier than any of them
_DECAY = 1.5  # the prior on the hidden layer's weights, against one search's loss
_ALONE = 0.1  # the weight of each candidate's own loss, beside that of the choice among them
_SURE = 0.99  # the chance of the right poses at which a search has nothing more to teach
_EXTREME = 0.0005  # the share of each input's values beyond which it is clipped


class Choice(NamedTuple):
    """The distinct candidates after one attempt."""

    inputs: np.ndarray  # (K, F)
    right: np.ndarray  # (K,) bool


def record(pipeline: Pipeline, case: Labelled, fewest: int) -> list[Choice]:
    """Search for `fewest` attempts, and on until the right pose is sure."""
    choices: list[Choice] = []
    with pipeline.runner() as runner:
        scans = pipeline.prepare(case.source), pipeline.prepare(case.target)
        pair = pipeline.pair(runner, *scans, Prior(np.eye(4)))
        for pool in pipeline.search(pair) if pair.is_describable else ():
            right = [
                case.is_right(
                    invert(each.transform) if pair.is_turned else each.transform,
                    SAME_POSE * min(pair.voxel, each.pair.voxel),
                )
                for each in pool.ranked
            ]
            inputs = np.array([each.candidate.evidence for each in pool.ranked], np.float32)
            choices.append(Choice(inputs, np.array(right)))
            if len(choices) >= fewest and chances(pool.ranked)[right].sum() > _SURE:
                break
    return choices


def _minimise(parameters: list[torch.Tensor], loss: Callable[[], torch.Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=150, line_search_fn="strong_wolfe")

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)


def _loss(searches: Sequence[list[Choice]]) -> Callable[[torch.Tensor], torch.Tensor]:
    """Of picking a right candidate after each attempt, or "none" where there is none.

    A choice needs only one of several right poses to score well. So that all do, as the search for
    rivals needs, each is also scored alone.
    """
    choices = [choice for search in searches for choice in search]
    weights = torch.tensor([len(search) ** -0.5 for search in searches for _ in search])
    owner = torch.repeat_interleave(torch.tensor([len(choice.right) for choice in choices]))
    right = torch.from_numpy(np.concatenate([choice.right for choice in choices]))
    counts = torch.tensor([choice.right.sum() for choice in choices])
    alone = (weights / counts.clamp(min=1))[owner][right]

    def loss(odds: torch.Tensor) -> torch.Tensor:
        each, zeros = odds.clamp(-30, 30).exp(), odds.new_zeros(len(choices))
        wanted = zeros.index_add(0, owner, each * right) + (counts == 0)
        choosing = zeros.index_add(0, owner, each).log1p() - wanted.log()
        return weights @ choosing + _ALONE * alone @ torch.nn.functional.softplus(-odds[right])

    return loss


def _fit_member(
    inputs: torch.Tensor, loss: Callable[[torch.Tensor], torch.Tensor], seed: int
) -> dict[str, np.ndarray]:
    rng, width = np.random.default_rng(seed), inputs.shape[1]
    shapes: dict[str, tuple[int, ...]] = {"hidden": (width, _HIDDEN), "hidden_bias": (_HIDDEN,)}
    shapes |= {"output": (_HIDDEN,), "direct": (width,), "bias": ()}
    layers = {
        name: torch.tensor(rng.normal(0, 0.1, shape), dtype=torch.float32, requires_grad=True)
        for name, shape in shapes.items()
    }

    def total() -> torch.Tensor:
        hidden = torch.tanh(inputs @ layers["hidden"] + layers["hidden_bias"])
        odds = inputs @ layers["direct"] + hidden @ layers["output"] + layers["bias"]
        # The linear part carries over to other sensors best, so the rest must earn its place.
        squares = {name: layer.square().sum() for name, layer in layers.items()}
        return loss(odds) + _DECAY * (4 * squares["hidden"] + squares["output"] + squares["direct"])

    _minimise(list(layers.values()), total)
    return {name: layer.detach().numpy().astype(np.float64) for name, layer in layers.items()}


def fit_network(searches: Sequence[list[Choice]]) -> dict[str, np.ndarray]:
    inputs = np.concatenate([choice.inputs for search in searches for choice in search])
    low, high = np.quantile(inputs, [_EXTREME, 1 - _EXTREME], axis=0)
    inputs = inputs.clip(low, high)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    spread[spread < 1e-4] = 1  # a constant, such as the compass of a descriptor that has none
    scaled, loss = torch.from_numpy((inputs - mean) / spread).float(), _loss(searches)
    members = [_fit_member(scaled, loss, seed) for seed in range(_MEMBERS)]
    network = {name: np.hstack([m[name] for m in members]) for name in ("hidden", "hidden_bias")}
    network["output"] = np.hstack([member["output"] for member in members]) / _MEMBERS
    network |= {name: np.mean([m[name] for m in members], axis=0) for name in ("direct", "bias")}
    return network | {"mean": mean, "spread": spread, "low": low, "high": high}
