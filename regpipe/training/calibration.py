"""Fit the verify stage's network, and calibrate it on held-out rooms.

    python -m regpipe.training.calibration FOLDER

FOLDER holds `train` and `val`. This rewrites `regpipe/pipeline/calibration.json`.
"""

import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import torch
from rich.progress import track

from regpipe.datasets.releases import find_scenes
from regpipe.datasets.simulated import HELD_OUT_SEED, simulated_scene
from regpipe.evaluation.validation import Trial, trials
from regpipe.geometry.transforms import invert, rms_distance
from regpipe.io import atomic_path
from regpipe.pipeline import verify
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.search.poses import SAME_POSE, distinct
from regpipe.pipeline.verdict import evidence

FORMAT_VERSION = 1
_HIDDEN = 12
_DOUBT = 1.5  # taken off the log odds while recording, so that later rounds are seen too
_MIX = {"listed": 0.25, "narrow": 0.55, "unrelated": 0.2}


class Choice(NamedTuple):
    """One round's distinct candidates."""

    inputs: np.ndarray  # (K, F)
    right: np.ndarray  # (K,) bool


def record(trial: Trial, config: dict[str, Any]) -> list[Choice]:
    """Run the search, and keep what the verify stage saw in each round."""
    seen: dict[int, list[tuple[verify.Candidate, np.ndarray]]] = {}
    views: list[Any] = []

    def recording(source: Any, target: Any, matches: Any, poses: Any, _: Any) -> Any:
        found = evidence.gather(source, target, matches, poses)
        inputs = verify.network_inputs(found)
        odds = verify.log_odds(inputs, verify.network_for(matches))
        candidates = verify.candidates(poses, found, odds - _DOUBT)
        seen.setdefault(len(source.features.keypoints), []).extend(
            zip(candidates, inputs, strict=True)
        )
        views[:] = source, target
        return candidates

    pipeline = Pipeline(config, verify=recording)
    scans = [pipeline.prepare(points) for points in (trial.source, trial.target)]
    pipeline.register(scans[0], scans[1])

    def is_right(pose: np.ndarray) -> bool:
        if trial.transform is None:
            return False
        found = views[0].frame.transform(pose, views[1].frame)
        found = found if views[0].frame.origin is scans[0].middle else invert(found)
        return rms_distance(found, trial.transform, trial.shared) < SAME_POSE * views[0].frame.voxel

    choices = []
    for rows in seen.values():
        rows.sort(key=lambda row: -row[0].log_odds)
        kept = distinct([row[0].pose for row in rows], views[0].surface)
        right = [is_right(rows[i][0].pose) for i in kept]
        choices.append(Choice(np.array([rows[i][1] for i in kept]), np.array(right)))
    return choices


def _minimise(parameters: list[torch.Tensor], loss: Any) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=200, line_search_fn="strong_wolfe")

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)


def _cross_entropy(odds: torch.Tensor, choices: list[Choice]) -> torch.Tensor:
    """Of picking a right candidate in each round, or "none" where there is none."""
    rounds = torch.tensor([len(choice.right) for choice in choices])
    owner = torch.repeat_interleave(rounds)
    right = torch.from_numpy(np.concatenate([choice.right for choice in choices]))
    chances, zeros = odds.clamp(-40, 40).exp(), odds.new_zeros(len(choices))
    wanted = zeros.index_add(0, owner, chances * right)
    wanted = wanted + torch.tensor([not choice.right.any() for choice in choices])
    return ((1 + zeros.index_add(0, owner, chances)).log() - wanted.log()).mean()


def fit_network(training: list[Choice], held_out: list[Choice]) -> dict[str, np.ndarray]:
    """Weights from `training`; their scale and offset from `held_out`."""
    inputs = np.concatenate([choice.inputs for choice in training])
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    spread[spread < 1e-4] = 1  # a constant, such as the compass of a descriptor that has none
    scaled = torch.from_numpy((inputs - mean) / spread)
    rng = np.random.default_rng(0)
    width = inputs.shape[1]
    shapes: dict[str, tuple[int, ...]] = {"hidden": (width, _HIDDEN), "hidden_bias": (_HIDDEN,)}
    shapes |= {"output": (_HIDDEN,), "direct": (width,), "bias": ()}
    layers = {
        name: torch.tensor(rng.normal(0, 0.1, shape), requires_grad=True)
        for name, shape in shapes.items()
    }

    def loss() -> torch.Tensor:
        hidden = torch.tanh(scaled @ layers["hidden"] + layers["hidden_bias"])
        odds = scaled @ layers["direct"] + hidden @ layers["output"] + layers["bias"]
        # The linear part carries over to other sensors best, so the rest must earn its place.
        penalty = layers["hidden"].square().sum() + layers["output"].square().sum()
        return _cross_entropy(odds, training) + 4 * penalty / len(training)

    _minimise(list(layers.values()), loss)
    network = {name: value.detach().numpy() for name, value in layers.items()}
    network |= {"mean": mean, "spread": spread}
    odds = verify.log_odds(np.concatenate([choice.inputs for choice in held_out]), network)
    line = torch.tensor([1.0, 0.0], dtype=torch.float64, requires_grad=True)
    _minimise([line], lambda: _cross_entropy(line[0] * torch.from_numpy(odds) + line[1], held_out))
    scale, offset = line.tolist()
    for name in ("direct", "output", "bias"):
        network[name] = network[name] * scale
    network["bias"] = network["bias"] + offset
    return network


def _record_all(drawn: Iterable[Trial], total: int, config: dict[str, Any]) -> list[Choice]:
    return [c for trial in track(drawn, "Registering", total) for c in record(trial, config)]


def mix(count: int) -> dict[str, int]:
    return {kind: round(share * count) for kind, share in _MIX.items()}


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--descriptor", type=click.Choice(["point-tnt", "fpfh"]), default="point-tnt")
@click.option("--pairs", default=300, help="Of each: training rooms, simulated, held-out rooms.")
def main(folder: Path, descriptor: str, pairs: int) -> None:
    config = {"describe": {"method": descriptor}}
    simulated = [simulated_scene(HELD_OUT_SEED + seed) for seed in range(pairs // 2)]
    drawn = (trials(scenes, mix(pairs)) for scenes in (find_scenes(folder / "train"), simulated))
    training = _record_all(itertools.chain(*drawn), 2 * pairs, config)
    held_out = _record_all(trials(find_scenes(folder / "val"), mix(pairs)), pairs, config)
    network = fit_network(training, held_out)
    stored = json.loads(verify.CALIBRATION.read_bytes()) | {"format_version": FORMAT_VERSION}
    stored["plain" if descriptor == "fpfh" else "posed"] = {
        name: np.round(values, 4).tolist() for name, values in network.items()
    }
    with atomic_path(verify.CALIBRATION) as path:
        path.write_text(json.dumps(stored) + "\n")


if __name__ == "__main__":
    main()
