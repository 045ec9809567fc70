"""Recall and time of regpipe beside Open3D and KISS-Matcher, in one run on the same arrays."""

import json
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from matplotlib.figure import Figure
from peers import kiss_matcher_gicp, open3d_fpfh

from regpipe.api import pipeline_config
from regpipe.datasets.benchmark_sets import find_benchmark, subsample
from regpipe.datasets.fragments import read_fragment
from regpipe.datasets.pair_lists import PairList
from regpipe.dependencies import import_open3d
from regpipe.errors import InputError, RegpipeError
from regpipe.evaluation.scoring import missed, score
from regpipe.evaluation.spreadsheet import write_text
from regpipe.evaluation.summary import mean
from regpipe.evaluation.tasks import as_stored
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder
from regpipe.jobs.provenance import library_versions, provenance
from regpipe.jobs.tasks import Fragment
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.scan import shared_voxel
from regpipe.pipeline.search.runner import available_cores
from regpipe.report.progress import track
from regpipe.report.tables import cell, markdown_table

FORMAT_VERSION = 1
PEERS = {"open3d": open3d_fpfh, "kiss-matcher": kiss_matcher_gicp}
METHODS = ["regpipe-low", "regpipe-normal", "regpipe-high", *PEERS]
CONDITIONS = ["stored", "random"]
_INDOOR_VOXEL = 0.05  # metres: what the literature gives FPFH on 3DMatch

Method = Callable[[np.ndarray, np.ndarray, float], np.ndarray]


@dataclass(frozen=True)
class Trial:
    method: str
    condition: str
    scene: str
    source: str
    target: str
    registered: bool
    seconds: float


def _method(name: str, config: str | None) -> Method:
    if name in PEERS:
        return PEERS[name]
    pipeline = Pipeline(pipeline_config(config, effort=name.removeprefix("regpipe-")))
    # Arrays go in, so no pair gains from another, and regpipe finds its own voxel size.
    return lambda source, target, voxel: pipeline.register(source, target).transform


def _peer_voxel(scene: PairList) -> float:
    if scene.is_log:
        return _INDOOR_VOXEL
    return shared_voxel(
        [Pipeline().prepare(read_fragment(scene.file(n))).sizes for n in scene.names]
    )


def _scorable(scenes: list[PairList]) -> list[PairList]:
    scenes = [
        replace(scene, pairs=[p for p in scene.pairs if missed(scene, p).registered is not None])
        for scene in scenes
    ]
    if not any(scene.pairs for scene in scenes):
        raise InputError("no pair can be scored: logs need gt.info, and lists need reference poses")
    return scenes


def _trials(
    scenes: list[PairList], methods: dict[str, Method], conditions: tuple[str, ...], seed: int
) -> Iterator[Trial]:
    rng, is_warm = np.random.default_rng(seed), False
    import_open3d().utility.random.seed(seed)
    for scene in scenes:
        voxel = _peer_voxel(scene)

        def points(number: int, scene: PairList = scene) -> np.ndarray:
            return read_fragment(scene.file(number))

        for pair, condition in ((pair, one) for pair in scene.pairs for one in conditions):
            (first, source_pose), (second, target_pose) = (
                Fragment.of(scene.file(end), seed if condition == "random" else None).load()
                for end in (pair.source, pair.target)
            )
            source, target = first.points, second.points
            if not is_warm:  # imports, compiled kernels and thread pools
                for method in methods.values():
                    method(source, target, voxel)
                is_warm = True
            # In random order, since a library's threads spin for a while after its call.
            for name in rng.permutation(list(methods)).tolist():
                started = time.perf_counter()
                transform = methods[name](source, target, voxel)
                seconds = time.perf_counter() - started
                estimate = as_stored(transform, source_pose, target_pose)
                right = (
                    np.isfinite(estimate).all() and score(scene, pair, estimate, points).registered
                )
                ends = scene.names[pair.source], scene.names[pair.target]
                yield Trial(name, condition, scene.name, *ends, bool(right), seconds)


def _figures(trials: list[Trial], method: str, condition: str) -> dict[str, Any]:
    def seconds(name: str) -> list[float]:
        return [t.seconds for t in trials if (t.method, t.condition) == (name, condition)]

    own = [t for t in trials if (t.method, t.condition) == (method, condition)]
    scenes = dict.fromkeys(trial.scene for trial in own)
    recalls = {scene: mean(t.registered for t in own if t.scene == scene) for scene in scenes}
    times, fastest = seconds(method), seconds("kiss-matcher")
    return {
        "method": method,
        "condition": condition,
        "pairs": len(own),
        "recall": mean(recalls.values()),
        "median_seconds": np.median(times),
        "mean_seconds": np.mean(times),
        "median_ratio": np.median(times) / np.median(fastest) if fastest else None,
        "mean_ratio": np.mean(times) / np.mean(fastest) if fastest else None,
        "scenes": recalls,
    }


def _table(results: list[dict[str, Any]]) -> str:
    columns = {
        "Pairs": ("pairs", 1, "d"),
        "Recall (%)": ("recall", 100, ".1f"),
        "Median (ms)": ("median_seconds", 1000, ".0f"),
        "Mean (ms)": ("mean_seconds", 1000, ".0f"),
        "Median / KISS-Matcher": ("median_ratio", 1, ".2f"),
        "Mean / KISS-Matcher": ("mean_ratio", 1, ".2f"),
    }
    rows = (
        [
            row["method"],
            row["condition"],
            *(cell(row[key], factor, form) for key, factor, form in columns.values()),
        ]
        for row in results
    )
    return markdown_table(["Method", "Poses", *columns], rows)


def _plot(path: Path, results: list[dict[str, Any]], conditions: tuple[str, ...]) -> None:
    figure = Figure(figsize=(5 * len(conditions), 4), layout="constrained")
    panels = figure.subplots(1, len(conditions), sharex=True, sharey=True, squeeze=False)[0]
    for axes, condition in zip(panels, conditions, strict=True):
        for row in (row for row in results if row["condition"] == condition):
            marker = "s" if row["method"] in PEERS else "o"
            axes.plot(1000 * row["mean_seconds"], 100 * row["recall"], marker, label=row["method"])
        axes.set(title=f"From {condition} poses", ylabel="Registration recall (%)", ylim=(0, 102))
        axes.set_xlabel("Mean time a pair (ms)")
        axes.grid(alpha=0.3)
    panels[0].set_xlim(left=0)
    panels[0].legend(loc="lower left")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=120)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--split", type=click.Choice(["3dmatch", "3dlomatch"]), default="3dmatch")
@click.option("--scene", multiple=True, help="Only scenes with this in their name. Repeatable.")
@click.option("--every", type=click.IntRange(min=1), default=1, help="Only every Nth pair.")
@click.option("--method", "names", type=click.Choice(METHODS), multiple=True, default=METHODS)
@click.option(
    "--poses", "conditions", type=click.Choice(CONDITIONS), multiple=True, default=CONDITIONS
)
@click.option("--config", help="regpipe's preset or YAML file.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the random poses.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=lambda: time.strftime("runs/compare/%Y-%m-%d-%H%M%S"),
    help="Folder for compare.json, compare.md and compare.png.  [default: one in runs/compare]",
)
def main(
    folder: Path,
    split: str,
    scene: tuple[str, ...],
    every: int,
    names: tuple[str, ...],
    conditions: tuple[str, ...],
    config: str | None,
    seed: int,
    output: Path,
) -> None:
    """Run each --method on the pairs in FOLDER that registration recall counts.

    --method and --poses can be repeated, and default to all their choices.

    \b
    Example:
      python benchmarks/compare.py data/3dmatch --every 8 --poses random
    """
    scenes = subsample(_scorable(find_benchmark(folder, split, scene)), every, True)
    methods = {name: _method(name, config) for name in names}
    make_folder(output)
    about = provenance(pipeline_config(config))
    total = sum(len(one.pairs) for one in scenes) * len(methods) * len(conditions)
    trials = list(track(_trials(scenes, methods, conditions, seed), total, "Comparing"))
    results = [_figures(trials, name, condition) for condition in conditions for name in methods]
    document = {
        "format_version": FORMAT_VERSION,
        "settings": click.get_current_context().params,
        **about,
        "peer_versions": library_versions({"kiss-matcher", "small-gicp"}),
        "machine": {"platform": platform.platform(), "cores": available_cores()},
        "results": results,
        "trials": [asdict(trial) for trial in trials],
    }
    write_text(output / "compare.json", json.dumps(document, indent=1, default=str))
    write_text(output / "compare.md", _table(results) + "\n")
    _plot(output / "compare.png", results, conditions)
    click.echo(_table(results))
    click.echo(f"Saved to {output}", err=True)


if __name__ == "__main__":
    try:
        main()
    except RegpipeError as error:
        raise SystemExit(f"Error: {error}") from error
