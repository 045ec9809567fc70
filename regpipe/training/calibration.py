"""Refit every number that turns evidence into odds, for one descriptor."""

import json
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from regpipe.datasets.releases import find_release, find_scenes
from regpipe.datasets.scenes import Scene
from regpipe.datasets.simulator import CASE_KINDS
from regpipe.evaluation.cases import labelled
from regpipe.io import atomic_path
from regpipe.jobs.batch import Track, untracked
from regpipe.models.calibration import Part, stored_form
from regpipe.models.weights import load_weights, save_weights
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.describe import DescribeConfig
from regpipe.pipeline.graph import Pipeline
from regpipe.training.joins import fit_joins
from regpipe.training.verdict import Choice, fit_network, record

# In these a wrong pose fits all but exactly. The duel and the scale's check tell it from the right
# one; a network that tried to would learn to doubt every good fit.
_LEFT_OUT = ("near-symmetric-part", "repeat-with-landmark", "slide", "scale-error")
_HARD = (
    "flat-part",
    "noisy-clutter",
    "forest-air",
    "noisy-part",
    "thinned",
)  # drawn twice as often
_SIMULATED = (*(kind for kind in CASE_KINDS if kind not in _LEFT_OUT), *_HARD)
_REAL = ("listed",) * 4 + ("narrow",) * 10 + ("apart",) * 2  # from each group of rooms
_FIRST_SEED = 10**6  # tests and measurements use seeds below it
_PLAIN_SHARE = 0.15  # of the rounds, for FPFH
_TRIAL_STEPS = 200
_STEPS_A_ROUND = 200  # they take about as long on a CPU
_FEWEST_ROUNDS, _MOST_ROUNDS = 15, 45


def _groups(data: Path) -> list[Path]:
    """Held-out rooms count as much as all others, since the descriptor has not seen them."""
    return [data / name for name in ("train", "val") if (data / name).is_dir()] or [data]


def _rooms(data: Path | None) -> list[list[Scene]]:
    return [find_scenes(folder) for folder in _groups(data)] if data else []


def usable_data(data: str | None) -> Path | None:
    """A training's data, if it is a release. Poses that we found ourselves would flatter."""
    if data is None or not Path(data).is_dir():
        return None
    folder = Path(data)
    if folder.name == "train" and (folder.parent / "val").is_dir():
        folder = folder.parent
    return folder if all(map(find_release, _groups(folder))) else None


def rounds_for(steps: int) -> int:
    """How many rounds a training of so many steps ends with: none if it is a mere trial."""
    if steps < _TRIAL_STEPS:
        return 0
    return min(max(steps // _STEPS_A_ROUND, _FEWEST_ROUNDS), _MOST_ROUNDS)


def _record_round(config: PipelineConfig, data: Path | None, number: int) -> list[list[Choice]]:
    """One search of each kind. Two rounds in three stop early, as most real searches do."""
    draws = [(kind, list[Scene]()) for kind in _SIMULATED]
    for rooms in _rooms(data):
        draws += [(kind, rooms) for kind in _REAL if kind != "apart" or len(rooms) > 1]
    pipeline, first = Pipeline(config), _FIRST_SEED + number * len(draws)
    cases = (labelled(kind, first + i, rooms) for i, (kind, rooms) in enumerate(draws))
    return [record(pipeline, case, fewest=1 if number % 3 else 2) for case in cases]


def _searches(
    config: PipelineConfig, data: Path | None, rounds: int, workers: int, track: Track
) -> Iterator[list[Choice]]:
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        recorded = pool.map(partial(_record_round, config, data), range(rounds))
        for searches in track(recorded, rounds, f"Registering with {config.describe.method}"):
            yield from filter(None, searches)


def calibrate(
    weights: Path,
    data: Path | None,
    rounds: int,
    workers: int,
    fpfh: Path | None = None,
    track: Track = untracked,
) -> None:
    """Store the verdict's network and the join's score in `weights`; FPFH's goes to `fpfh`."""
    stored, rooms = load_weights(weights), [room for group in _rooms(data) for room in group]
    config = PipelineConfig(threads=1, describe=DescribeConfig(weights=str(weights)))
    parts: dict[str, Part] = {}
    parts["verify"] = fit_network(list(_searches(config, data, rounds, workers, track)))
    # Joins weigh the odds of pairs, so those are stored first.
    save_weights(weights, replace(stored, calibration=stored_form(parts)))
    parts["join"] = fit_joins(rooms, replace(config, threads=workers), track)
    save_weights(weights, replace(stored, calibration=stored_form(parts)))
    if fpfh:
        config = replace(config, describe=DescribeConfig("fpfh"))
        searches = _searches(config, data, max(round(_PLAIN_SHARE * rounds), 1), workers, track)
        with atomic_path(fpfh) as path:
            path.write_text(json.dumps(stored_form({"verify": fit_network(list(searches))})) + "\n")
