"""`regpipe align`: put a whole set of scans into one frame."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regpipe.commands.align_outputs import Files, summary
from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, OVERWRITE, pipeline_options
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.register import UNTRUSTED
from regpipe.commands.startup import start_quickly

if TYPE_CHECKING:
    from regpipe.alignment.result import Alignment

_PATH = click.Path(path_type=Path, readable=False)
_MANY = 20  # scans, from which processes repay the time that they take to start


def _run(scans: list[Path], cache: Path | None, workers: int | None, **options: Any) -> Alignment:
    import logging

    start_quickly()
    from regpipe.alignment import api
    from regpipe.alignment.cache import user_cache
    from regpipe.alignment.inputs import with_stations
    from regpipe.pipeline.search.runner import available_cores
    from regpipe.report.progress import track

    # Dask logs a page of tracebacks for a lost scheduler, which gets one line here.
    logging.getLogger("distributed.client").disabled = True
    if workers is None and (count := len(with_stations(scans))) >= _MANY:
        workers = min(options["threads"] or available_cores(), count // 4)
    return api.align(scans, cache=cache or user_cache(), workers=workers, track=track, **options)


@click.command()
@click.argument("given", metavar="SCAN...", nargs=-1, required=True, type=_PATH)
@click.option("-o", "--output", type=_PATH, help="Write the placed scans as one cloud.")
@click.option(
    "--trajectory",
    type=_PATH,
    help="Write the poses as .log, .tum or .kitti.  [default: a .log beside OUTPUT]",
)
@click.option("--graph", type=_PATH, help="Write the pose graph as g2o.")
@click.option(
    "--report",
    "reports",
    type=_PATH,
    multiple=True,
    help="Write a page (.html), a picture (.png) or a table (.csv). May be repeated.",
)
@click.option(
    "--init",
    metavar="stored|FILE",
    help="Start from where the scans lie, or from a .log, TUM or KITTI trajectory.",
)
@click.option(
    "--fixed", metavar="SCAN", type=_PATH, multiple=True, help="Hold it in place. May be repeated."
)
@click.option("--ordered", is_flag=True, help="Each scan overlaps the next.")
@click.option("--tolerance", type=float, help="Pass or fail by this length, in the scans' units.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--cache", type=_PATH, help="Folder for work in progress.  [default: your own cache]")
@click.option(
    "--workers", type=click.IntRange(min=1), help="Local processes.  [default: --threads]"
)
@click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@COLUMNS
@OVERWRITE
@pipeline_options
def align(
    given: tuple[Path, ...],
    output: Path | None,
    trajectory: Path | None,
    graph: Path | None,
    reports: tuple[Path, ...],
    fixed: tuple[Path, ...],
    as_json: bool,
    columns: tuple[str, ...],
    overwrite: bool,
    **options: Any,
) -> None:
    """Put unordered scans, or a folder of them, into the first scan's frame.

    Scans that cannot be placed are listed with the reason and left out, and the exit status is
    then 3, as it is if --tolerance is not met. Run a stopped command again to resume it.

    \b
    Examples:
      regpipe align scans/ -o merged.ply --report report.html
      regpipe align hall.e57 --fixed site.laz --tolerance 0.005 --report links.csv
      regpipe align drive/ --ordered --init odometry.tum --trajectory poses.tum
    """
    if options["cluster"] and options["workers"]:
        raise click.UsageError("--workers has no effect with --cluster")
    from regpipe.alignment.inputs import find_scans
    from regpipe.alignment.starts import with_fixed

    (scans, notes), (held, more) = find_scans(given), find_scans(fixed)
    scans = with_fixed(scans, held)
    for note in notes + more:
        click.echo(note, err=True)
    trajectory = trajectory or (output and output.parent / f"{output.stem}.log")
    files = Files(output, trajectory, graph, reports, Outputs("align", scans, overwrite))
    files.check([*scans, *filter(None, [options["config"], options["init"]])])

    result = _run(with_columns(scans, columns), fixed=held, **options)
    show_progress()
    click.echo(json.dumps(result.to_json()) if as_json else summary(result))
    files.write(result)
    if not result.complete or result.quality.passed is False:
        raise SystemExit(UNTRUSTED)
