"""What `classify` says of a data set's test shapes, of simulated scans of them, and of strangers.

python benchmarks/scanned_shapes.py data/modelnet40_ply_hdf5_2048 [WEIGHTS]
"""

from pathlib import Path

import click
import numpy as np
from scipy.spatial.transform import Rotation

from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.report.tables import markdown_table
from regpipe.shapes import Classifier
from regpipe.shapes.data.layouts import load_shapes
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.scanning import scanned, strangers

_STRANGERS = 100


@click.command(help=__doc__)
@click.argument("data", type=click.Path(path_type=Path))
@click.argument("weights", required=False)
@click.option("--every", default=10, help="Take every Nth shape.")
def main(data: Path, weights: str | None, every: int) -> None:
    classifier, rng = Classifier(weights), np.random.default_rng(0)
    size = classifier.config.points
    shapes = load_shapes(data, Request("classifier", "test", size))
    shapes = shapes.subset(np.arange(0, len(shapes), every))
    names = [shapes.classes[label] for label in shapes.labels]
    turns = Rotation.from_euler("y", rng.uniform(0, 2 * np.pi, (len(shapes), 1))).as_matrix()
    others = strangers(range(HELD_OUT_SEED, HELD_OUT_SEED + _STRANGERS), size)
    trials = {
        "As stored": (shapes.points, names),
        "From any heading": (shapes.points @ turns, names),
        "Partial and noisy": ([scanned(points, rng) for points in shapes.points], names),
        "Strangers": (others, [""] * len(others)),
    }
    table = []
    for title, (clouds, truths) in trials.items():
        answers = [classifier.name(points).label for points in clouds]
        right = np.mean([answer == truth for answer, truth in zip(answers, truths, strict=True)])
        unknown = np.mean([answer is None for answer in answers])
        shares = right, unknown, 1 - right - unknown
        table.append([title, str(len(answers)), *(f"{100 * share:.1f}" for share in shares)])
    click.echo(markdown_table(["Shapes", "Count", "Right (%)", "Unknown (%)", "Wrong (%)"], table))


if __name__ == "__main__":
    main()
