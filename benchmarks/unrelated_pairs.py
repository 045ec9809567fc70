"""Write a list of pairs from different scenes, none of which should be called aligned."""

import csv
from itertools import combinations, product
from pathlib import Path

import click
import numpy as np

from regpipe.datasets.benchmark_sets import find_benchmark
from regpipe.errors import InputError, RegpipeError
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--count", type=click.IntRange(min=1), default=300, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def main(folder: Path, output: Path, count: int, seed: int) -> None:
    """Draw pairs from different scenes of FOLDER into the list OUTPUT.

    \b
    Example:
      python benchmarks/unrelated_pairs.py data/3dmatch runs/unrelated.csv
      regpipe benchmark runs/unrelated.csv --rotated
    """
    scenes = [[scene.file(number) for number in scene.names] for scene in find_benchmark(folder)]
    pairs = [pair for two in combinations(scenes, 2) for pair in product(*two)]
    if not pairs:
        raise InputError(f"{folder}: has only one scene")
    drawn = np.random.default_rng(seed).choice(len(pairs), min(count, len(pairs)), replace=False)
    make_folder(output.parent)
    with atomic_path(output) as path, path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("source", "target"), *(pairs[i] for i in sorted(drawn))])


if __name__ == "__main__":
    try:
        main()
    except RegpipeError as error:
        raise SystemExit(f"Error: {error}") from error
