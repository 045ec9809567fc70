"""`regpipe compare`: each point's distance to a mesh or to another scan."""

import json
from pathlib import Path
from typing import Any

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, FILE, OVERWRITE, THREADS
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.register import UNTRUSTED
from regpipe.commands.startup import start_quickly
from regpipe.comparison.defaults import MIN_SHARE, REACH


@click.command()
@click.argument("source", type=FILE)
@click.argument("target", type=FILE)
@click.option("--transform", "matrix", type=FILE, help="Move SOURCE by the 4x4 in this file first.")
@click.option("-o", "--output", type=FILE, help="Write the moved SOURCE with a field `distance`.")
@click.option("--tolerance", type=float, help="The distance allowed, in TARGET's units.")
@click.option(
    "--min-share",
    type=float,
    help=f"Of the compared points, that must be within the tolerance.  [default: {MIN_SHARE}]",
)
@click.option(
    "--max-distance",
    type=float,
    help=f"Leave out points that are farther.  [default: {REACH:.0%} of TARGET's diagonal]",
)
@click.option("--report", type=FILE, help="Show the map and the histogram in a .html or .png file.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@COLUMNS
@OVERWRITE
@THREADS
def compare(
    source: Path,
    target: Path,
    matrix: Path | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    columns: tuple[str, ...],
    overwrite: bool,
    **options: Any,
) -> None:
    """Measure how far each point of SOURCE lies from TARGET, a mesh or a cloud.

    Distances to a mesh are positive outside it. Points outside the overlap are left out of the
    statistics. The exit status is 3 if nothing overlaps, or if less than --min-share of the
    compared points are within --tolerance.

    \b
    Example:
      regpipe compare scan.ply part.stl --transform T.txt --tolerance 0.1 --report r.html
    """
    if options["min_share"] is not None and options["tolerance"] is None:
        raise click.UsageError("--min-share needs --tolerance.")
    from regpipe import io
    from regpipe.report import check_report_path

    inputs = [path for path in (source, target, matrix) if path]
    if output:
        io.check_output(output, inputs)
    if report:
        check_report_path(report, inputs)
    outputs = Outputs("compare", [source, target], overwrite)
    outputs.check(output, report)
    source, target = with_columns([source, target], columns)
    show_progress()
    start_quickly()
    import numpy as np

    from regpipe.comparison import api
    from regpipe.report.deviation_text import summary

    transform = io.read_matrix(matrix) if matrix else np.eye(4)
    given = {name: value for name, value in options.items() if value is not None}
    result = api.compare(source, target, transform=transform, **given)
    click.echo(json.dumps(result.to_json()) if as_json else summary(result))
    if output:
        fields = {"distance": result.distances}
        outputs.written(output, io.write_moved(source, transform, output, target, fields=fields))
    if report:
        from regpipe.report.deviations import write_comparison_report
        from regpipe.report.pair import pair_names

        write_comparison_report(report, result, pair_names(source, target))
        outputs.written(report)
    if result.passed is False or not result.compared:
        raise SystemExit(UNTRUSTED)
