"""Write a list of pairs from one scene that neither 3DMatch nor 3DLoMatch lists."""

import csv
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
import numpy as np

from regpipe.datasets.benchmark_sets import find_benchmark
from regpipe.datasets.pair_lists import PairList
from regpipe.geometry.transforms import invert
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder

_TOLERANCE = 0.5  # metres: a chain of listed poses drifts


def _unlisted(splits: tuple[PairList, ...]) -> Iterator[list[object]]:
    """Each with the pose that the shortest chain of listed pairs gives it."""
    steps = {(p.source, p.target): np.asarray(p.reference) for one in splits for p in one.pairs}
    steps |= {(target, source): invert(pose) for (source, target), pose in steps.items()}
    for source in splits[0].names:
        poses, queue = {source: np.eye(4)}, [source]
        for known in queue:
            for (start, end), pose in steps.items():
                if start == known and end not in poses:
                    poses[end] = pose @ poses[known]
                    queue.append(end)
        for target, pose in poses.items():
            if target < source and (source, target) not in steps:
                yield [*map(splits[0].file, (source, target)), *pose[:3].ravel(), _TOLERANCE]


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--count", type=click.IntRange(min=1), default=150, show_default=True)
def main(folder: Path, output: Path, count: int) -> None:
    """Draw such pairs of FOLDER into the list OUTPUT. They overlap by less than 10 %."""
    scenes = zip(
        *(find_benchmark(folder, split) for split in ("3dmatch", "3dlomatch")), strict=True
    )
    rows = [row for splits in scenes for row in _unlisted(splits)]
    drawn = np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)
    cells = [f"t{row}{column}" for row, column in product(range(3), range(4))]
    make_folder(output.parent)
    with atomic_path(output) as path, path.open("w", encoding="utf-8", newline="") as stream:
        header = ["source", "target", *cells, "tolerance"]
        csv.writer(stream).writerows([header, *(rows[index] for index in sorted(drawn))])


if __name__ == "__main__":
    main()
