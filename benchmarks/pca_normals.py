"""Trained normal estimators beside PCA, on a data set's test shapes: unoriented cosine distance.

python benchmarks/pca_normals.py data/modelnet40_normal_resampled runs/normals
"""

from functools import partial
from pathlib import Path

import click
import numpy as np

from regpipe.geometry.sampling import KernelSearch, rows
from regpipe.models.weights import load_shape_weights
from regpipe.report.tables import markdown_table
from regpipe.shapes.data.batches import AugmentationConfig, augment, evaluation_batches
from regpipe.shapes.data.layouts import load_shapes
from regpipe.shapes.data.request import Request
from regpipe.shapes.evaluation import shape_outputs
from regpipe.shapes.metrics import normal_errors
from regpipe.shapes.runtime import Predict, predictor

_POINTS = 1024
_NEIGHBOURS = (4, 5, 6, 7, 8, 10, 12, 16, 24, 32)


def pca(count: int) -> Predict:
    def predict(points: np.ndarray) -> np.ndarray:
        around = rows(points, KernelSearch().nearest(points, points, count))
        around -= around.mean(2, keepdims=True)
        return np.linalg.eigh(around.mT @ around)[1][..., 0]

    return predict


@click.command(help=__doc__)
@click.argument("data", type=click.Path(path_type=Path))
@click.argument("weights", nargs=-1)
def main(data: Path, weights: tuple[str, ...]) -> None:
    shapes = load_shapes(data, Request("normals", "test", _POINTS))
    (stored,) = evaluation_batches(shapes, _POINTS, len(shapes))
    turning = AugmentationConfig(stretch=1, rotation="any", shift=0)
    batches = stored, augment(stored, turning, np.random.default_rng(0))
    methods = {f"PCA, k = {count}": pca(count) for count in _NEIGHBOURS}
    for path in weights:
        loaded = load_shape_weights(path, "normals")
        methods[path] = partial(shape_outputs, loaded.config, predictor(loaded))
    table = []
    for name, predict in methods.items():
        errors = [normal_errors(predict(batch.points), batch.targets) for batch in batches]
        table.append([name, *(f"{error['unoriented_error'].mean():.4f}" for error in errors)])
    click.echo(markdown_table(["Method", "As stored", "Turned at random"], table))


if __name__ == "__main__":
    main()
