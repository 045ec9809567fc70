"""`regpipe calibrate`: make the verdict's confidence true for a descriptor."""

from pathlib import Path

import click

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("weights", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Real scenes, as for train-descriptor.  [default: simulated scans alone]",
)
@click.option(
    "--rounds", type=_COUNT, default=45, show_default=True, help="Each registers 34 to 66 pairs."
)
@click.option("--workers", type=_COUNT, help="Processes.  [default: all cores]")
@click.option(
    "--fpfh",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also refit FPFH's verdict, into this .json file.",
)
def calibrate(
    weights: Path, data: Path | None, rounds: int, workers: int | None, fpfh: Path | None
) -> None:
    """Refit the verdict for a descriptor, and store it in its WEIGHTS file or training folder.

    \b
    Example:
      regpipe calibrate runs/mine --data data/indoor
    """
    from regpipe.dependencies import needs_extra
    from regpipe.io import check_destination
    from regpipe.models.weights import weights_file
    from regpipe.pipeline.search.runner import available_cores
    from regpipe.report.progress import track

    with needs_extra("train"):
        from regpipe.training import calibration
    file = weights_file(weights.absolute())
    for path in filter(None, (file, fpfh)):
        check_destination(path)
    calibration.calibrate(file, data, rounds, workers or available_cores(), fpfh, track)
    click.echo(file)
