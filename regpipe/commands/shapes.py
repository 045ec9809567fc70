"""`regpipe classify`, `segment` and `normals`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from regpipe.commands.destinations import Outputs, destinations
from regpipe.commands.evaluate import AXES
from regpipe.commands.options import DEVICE, OVERWRITE
from regpipe.errors import OutputError

_PATH = click.Path(path_type=Path, readable=False)
_FILES = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)
_UP = click.option("--up", type=AXES, default="y", show_default=True, help="The vertical axis.")
_JSON = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def _weights(task: str, **settings: Any) -> Any:
    default = "" if settings else "  [default: the shipped weights]"
    text = f"A file or folder from train-{task}.{default}"
    return click.option("--weights", type=_PATH, help=text, **settings)


def _output(default: str) -> Any:
    text = "A folder for PLY files; or for one FILE, a file in any format that holds fields."
    return click.option("-o", "--output", type=_PATH, default=default, show_default=True, help=text)


@click.command()
@_FILES
@_UP
@_weights("classifier")
@click.option("--top", type=click.IntRange(min=1), default=3, help="Classes to list.  [default: 3]")
@_JSON
@DEVICE
def classify(
    files: tuple[Path, ...],
    up: Any,
    weights: Path | None,
    top: int,
    as_json: bool,
    device: str | None,
) -> None:
    """Name the object in each FILE, a cloud or a mesh, or call it unknown.

    \b
    Example:
      regpipe classify chair.off --up z
    """
    from regpipe.shapes import Classifier

    classifier, results = Classifier(weights, device or "cpu"), []
    for file in files:
        named, shares = classifier.name(file, up)
        likeliest = list(shares.items())[:top]
        ranked = [{"label": label, "probability": share} for label, share in likeliest]
        answer = ranked[0] | {"label": named or "unknown", "known": named is not None}
        results.append({"file": str(file), **answer, "top": ranked})
        if not as_json:
            listed = ", ".join(f"{name} {share:.0%}" for name, share in likeliest)
            click.echo(f"{file}: {listed if named else f'unknown; nearest are {listed}'}")
    if as_json:
        click.echo(json.dumps(results))


def _write_each(
    files: tuple[Path, ...],
    output: Path,
    as_json: bool,
    overwrite: bool,
    add_fields: Callable[[Any, str], dict],
) -> None:
    """Copy each file, with the fields that `add_fields` sets. It returns what to report."""
    from regpipe.io import check_output, read_cloud, write_cloud
    from regpipe.io.folders import make_folder
    from regpipe.io.formats import FORMATS

    if output.suffix.lower() not in FORMATS:
        sources = destinations(files, output, ".ply")
    elif len(files) == 1:
        sources = {output: files[0]}
    else:
        raise OutputError(f"{output}: names one file; give a folder for several inputs")
    command = str(click.get_current_context().command.name)
    for path, file in sources.items():
        check_output(make_folder(path.parent) / path.name, files)
        Outputs(command, [file], overwrite).check(path)
    results = []
    for path, file in sources.items():
        cloud = read_cloud(file)
        found = add_fields(cloud, str(file))
        Outputs(command, [file], overwrite).written(path, write_cloud(path, cloud))
        count = len(cloud.points)
        results.append({"file": str(file), "output": str(path), "points": count, **found})
        details = "".join(f", {key} {value}" for key, value in found.items())
        click.echo(f"{path}: {count:,} points{details}", err=as_json)
    if as_json:
        click.echo(json.dumps(results))


@click.command()
@_FILES
@_weights("segmenter", required=True)
@_output("segmented")
@click.option("--category", help="What the shapes are.  [default: whichever fits each best]")
@_UP
@_JSON
@OVERWRITE
@DEVICE
def segment(
    files: tuple[Path, ...],
    weights: Path,
    output: Path,
    category: str | None,
    up: Any,
    as_json: bool,
    overwrite: bool,
    device: str | None,
) -> None:
    """Copy each FILE, with every point's part in the field `label`.

    \b
    Example:
      regpipe segment car.ply --weights runs/segmenter -o car_parts.ply
    """
    from regpipe.io.fields import take
    from regpipe.shapes import Segmenter

    segmenter = Segmenter(weights, device or "cpu")

    def add_labels(cloud: Any, name: str) -> dict:
        parts = segmenter(cloud.points, up, category, name)
        take(cloud.fields, "label")
        cloud.fields["label"] = parts.labels
        return {"category": parts.category}

    _write_each(files, output, as_json, overwrite, add_labels)


@click.command()
@_FILES
@_weights("normals")
@_output("normals")
@_UP
@_JSON
@OVERWRITE
@DEVICE
def normals(
    files: tuple[Path, ...],
    weights: Path | None,
    output: Path,
    up: Any,
    as_json: bool,
    overwrite: bool,
    device: str | None,
) -> None:
    """Copy each FILE, with every point's normal in the fields `nx`, `ny` and `nz`.

    Normals that a file already has give the new ones their signs, unless the weights are oriented.

    \b
    Example:
      regpipe normals scan.ply -o scan_normals.ply
    """
    import numpy as np

    from regpipe.io.fields import NORMALS, take
    from regpipe.shapes import NormalEstimator

    estimator = NormalEstimator(weights, device or "cpu")

    def add_normals(cloud: Any, name: str) -> dict:
        found = estimator(cloud.points, up, name)
        if (stored := take(cloud.fields, *NORMALS)) and not estimator.is_oriented:
            found[(found * np.column_stack([*stored.values()])).sum(1) < 0] *= -1
        cloud.fields.update(zip(NORMALS, found.T, strict=True))
        return {}

    _write_each(files, output, as_json, overwrite, add_normals)
