"""Stated confidence against the share that was right, and what users get, by kind of scan.

python benchmarks/reliability.py -o docs/reliability.png 3DMatch=runs/3dmatch LiDAR=runs/scans

Each NAME=FOLDER adds the pairs of a `regpipe benchmark` run to the simulated ones.
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure

import regpipe
from regpipe.datasets.simulator import CASE_KINDS, simulate_case
from regpipe.geometry.transforms import rms_distance
from regpipe.report.progress import track

_FIRST_SEED = 500  # past the tests' seeds, and short of the calibration's
_EDGES = (0, 0.1, 0.4, 0.7, 0.9, 0.99, 1.001)
_FEWEST = 5  # pairs in a bin that is drawn
_GROUPS = {
    "Simulated objects": ("part", "object", "probe", "smooth", "plank"),
    "Simulated clutter": ("clutter", "floor", "moved"),
    "Simulated land and forests": ("terrain", "field", "forest", "street", "beams"),
    "Simulated buildings and repeats": ("room", "plan", "map", "landmark", "thinned"),
}


class Outcome(NamedTuple):
    kind: str
    expect: str
    verdict: str
    confidence: float
    right: bool


def _run(task: tuple[str, int]) -> Outcome:
    case = simulate_case(*task)
    result = regpipe.register(case.source, case.target, threads=1)
    gaps = [rms_distance(result.transform, pose, case.source[:2000]) for pose in case.poses]
    right = min(gaps, default=np.inf) <= case.tolerance
    return Outcome(task[0], case.expect, result.verdict, result.confidence, right)


def _benchmarked(name: str, folder: Path) -> list[Outcome]:
    with (folder / "pairs.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["right"] and row["confidence"]]
    return [
        Outcome(name, "aligned", r["verdict"], float(r["confidence"]), r["right"] == "1")
        for r in rows
    ]


def _group(outcome: Outcome) -> str:
    """Pairs with no right pose join the last group. Those with several have no one right chance."""
    fitting = (name for name, words in _GROUPS.items() if any(w in outcome.kind for w in words))
    return next(fitting, list(_GROUPS)[-1]) if outcome.kind in CASE_KINDS else outcome.kind


def _plot(path: Path, outcomes: list[Outcome]) -> None:
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes, outcomes = figure.subplots(), [o for o in outcomes if o.expect != "ambiguous"]
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for name in dict.fromkeys(map(_group, outcomes)):
        stated, right = np.array([o[3:] for o in outcomes if _group(o) == name], float).T
        bins = np.digitize(stated, _EDGES)
        full = [bins == index for index in np.unique(bins) if np.sum(bins == index) >= _FEWEST]
        means = np.array([(stated[each].mean(), right[each].mean()) for each in full])
        axes.plot(*means.reshape(-1, 2).T, "o-", label=f"{name} ({len(stated)} pairs)")
    axes.set(xlabel="Stated confidence", ylabel="Share that was right", aspect="equal")
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("runs", nargs=-1)
@click.option("--pairs", default=10, show_default=True, help="Of each simulated kind.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default="reliability.png")
def main(runs: tuple[str, ...], pairs: int, output: Path) -> None:
    tasks = [(kind, _FIRST_SEED + seed) for kind in CASE_KINDS for seed in range(pairs)]
    with ProcessPoolExecutor() as pool:
        outcomes = list(track(pool.map(_run, tasks), len(tasks), "Registering"))
    click.echo(
        "| Kind | Should be | Is so, of " + f"{pairs} | Wrongly `aligned` |\n|---|---|--:|--:|"
    )
    for kind in CASE_KINDS:
        own = [outcome for outcome in outcomes if outcome.kind == kind]
        met = {
            "aligned": sum(o.verdict == "aligned" and o.right for o in own),
            "ambiguous": sum(o.verdict == "ambiguous" for o in own),
            "unaligned": sum(o.verdict != "aligned" for o in own),
        }[own[0].expect]
        fooled = sum(o.verdict == "aligned" and not o.right for o in own)
        click.echo(f"| {kind} | {own[0].expect} | {met} | {fooled} |")
    for name, folder in (run.split("=", 1) for run in runs):
        outcomes += _benchmarked(name, Path(folder))
    _plot(output, outcomes)


if __name__ == "__main__":
    main()
