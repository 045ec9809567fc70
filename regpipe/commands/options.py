"""The options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def _bound_blas(context: click.Context, option: click.Parameter, threads: int | None) -> int | None:
    # The pipeline's own threads do the work. BLAS reads these once, when numpy is imported.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    return threads


FILE = click.Path(path_type=Path, readable=False)

THREADS = click.option(
    "--threads", type=click.IntRange(min=1), callback=_bound_blas, help="[default: all cores]"
)

DEVICE = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="Where the network runs.  [default: cpu]"
)

OVERWRITE = click.option(
    "--overwrite", is_flag=True, help="Replace files that this command did not write itself."
)

COLUMNS = click.option(
    "--columns",
    metavar="[FILE=]NAMES",
    multiple=True,
    help="Name the columns of a text table or a .bin, such as id,y,x,z.",
)

_PIPELINE_OPTIONS = [
    click.option(
        "--voxel-size",
        type=click.FloatRange(min=0, min_open=True),
        help="In the scans' units.  [default: derived from the scans]",
    ),
    click.option(
        "--effort",
        type=click.Choice(["low", "normal", "high"]),
        help="How long to search while in doubt.  [default: normal]",
    ),
    click.option(
        "--motion",
        type=click.Choice(["rigid", "similarity", "level", "shift", "planar"]),
        help="What is free: a scale too; a turn about z alone; no turn; or only the xy plane."
        "  [default: rigid]",
    ),
    click.option(
        "--within",
        metavar="DISTANCE",
        type=click.FloatRange(min=0, min_open=True),
        help="Leave the source's centre this near to where it lies, or to where --init puts it.",
    ),
    click.option(
        "--descriptor", type=click.Choice(["point-tnt", "fpfh"]), help="[default: point-tnt]"
    ),
    click.option(
        "--weights",
        type=click.Path(path_type=Path),
        help='From train-descriptor, or the shipped "default" or "simulated".',
    ),
    DEVICE,
    click.option("--seed", type=click.IntRange(min=0), help="[default: 0]"),
    THREADS,
    click.option("--config", metavar="NAME_OR_FILE", help="A preset, or a YAML file of settings."),
]


def pipeline_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds keyword arguments for `regpipe.api.pipeline_config`."""
    for option in reversed(_PIPELINE_OPTIONS):
        command = option(command)
    return command
