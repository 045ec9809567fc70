"""`regpipe evaluate`: score a classifier, a segmenter or a normal estimator."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from regpipe.commands.options import DEVICE

AXES = click.Choice(["x", "y", "z", "-x", "-y", "-z"])

_NAMES = {
    "accuracy": "overall accuracy {:.2%}",
    "mean_class_accuracy": "mean class accuracy {:.2%}",
    "voted_accuracy": "overall accuracy with classify's votes {:.2%}",
    "instance_miou": "instance mIoU {:.2%}",
    "class_miou": "class mIoU {:.2%}",
    "unoriented_error": "cosine distance {:.4f} unoriented",
    "oriented_error": "cosine distance {:.4f} oriented",
}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    data = click.option("--data", type=click.Path(), help="A data set's folder, as it unpacks.")
    only = click.option(
        "--only", metavar="CLASS", multiple=True, help="Use this class. Repeatable."
    )
    up = click.option(
        "--up", type=AXES, help="The data's vertical axis.  [default: y; z for ModelNet's OFF]"
    )
    return data(only(up(command)))


def _listed(figures: dict[str, Any]) -> str:
    return ", ".join(form.format(figures[key]) for key, form in _NAMES.items() if key in figures)


def show_evaluation(figures: dict[str, Any], err: bool = False) -> None:
    cost = f"{figures['parameters']:,} parameters"
    if figures["flops"]:
        each = "point" if figures["architecture"] == "patch" else "shape"
        cost += f", {figures['flops'] / 1e6:,.1f} MFLOPs a {each}"
    scores = f"{_listed(figures)}; {cost}"
    click.echo(f"Last epoch, on {figures['shapes']:,} test shapes: {scores}", err=err)
    if best := figures["best_test_epoch"]:
        click.echo(f"Best test epoch of the training ({best['epoch']}): {_listed(best)}", err=err)


@click.command()
@data_options
@click.option(
    "--weights",
    type=click.Path(),
    help="A file or folder from a trainer.  [default: the shipped classifier]",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    help="Folder for evaluation.json and a classifier's confusion.csv.",
)
@click.option("--json", "as_json", is_flag=True, help="Print all figures as JSON.")
@DEVICE
def evaluate(
    data: str | None,
    only: tuple[str, ...],
    up: Any,
    weights: str | None,
    out: Path | None,
    as_json: bool,
    device: str | None,
) -> None:
    """Score a classifier, segmenter or normal estimator on a data set's test shapes.

    \b
    Example:
      regpipe evaluate --data data/modelnet40_ply_hdf5_2048 -o scores/
    """
    if data is None:
        raise click.UsageError("Missing option '--data'.")
    from regpipe.io.folders import make_folder
    from regpipe.models.weights import load_shape_weights
    from regpipe.shapes.evaluation import evaluate_shapes, save_evaluation

    figures = evaluate_shapes(load_shape_weights(weights), Path(data), only, up, device or "cpu")
    if out:
        save_evaluation(make_folder(out), figures)
    if as_json:
        click.echo(json.dumps(figures))
    else:
        show_evaluation(figures)
