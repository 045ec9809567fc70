"""`regpipe register`: align one scan with another."""

import dataclasses
import json
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, FILE, OVERWRITE, pipeline_options
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.startup import start_quickly

if TYPE_CHECKING:
    from regpipe.pipeline.result import Result

UNTRUSTED = 3  # exit status
_CHANGED = 0.1  # the share of the overlap that is more than noise and edges
_PRINTED = 4  # poses


def _target_table(result: Result) -> list[str]:
    rows = [("Target", "Partner", "dx", "dy", "dz", "Residual", "")]
    for name, partner, status, residual, offset in result.targets:
        figures = [f"{value:.4f}" for value in (*offset, residual)] if offset else [""] * 4
        note = {"used": "", "blunder": "blunder, left out"}.get(status, status)
        rows.append((name, partner or "", *figures, note))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<<>>>><"
    return [
        "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]


def _summary(result: Result, source: Path, target: Path) -> str:
    from regpipe.report.matrix_text import matrix_text

    unit = f" {result.unit}" if result.unit else ""
    lines = [
        f"Transform that maps {source} into the frame of {target}:",
        matrix_text(result.transform),
        f"Verdict:  {result.verdict} (confidence {result.confidence:.3f}). {result.reason}",
    ]
    if result.targets:
        lines += _target_table(result)
    else:
        size = f"at a voxel size of {result.voxel_size:.3g}"
        lines.append(f"Overlap:  {result.overlap:.0%} of the source, {size}")
    if result.changed >= _CHANGED:
        lines.append(f"Changed:  {result.changed:.0%} of the overlap, which the fit leaves out")
    if not math.isnan(result.rmse):
        lines.append(f"Residual: {result.rmse:.3g}{unit} RMS")
    if result.verdict == "aligned" and not math.isnan(result.uncertainty):
        lines.append(f"Uncertainty: {result.uncertainty:.2g}{unit} RMS over the source's points")
    for number, (transform, confidence) in enumerate(result.alternatives[1:_PRINTED], 2):
        lines += [f"Alternative {number} (confidence {confidence:.3f}):", matrix_text(transform)]
    if len(result.alternatives) > _PRINTED:
        lines.append(f"--json lists all {len(result.alternatives)} alternatives.")
    return "\n".join(lines)


def _register_keeping_scans(
    files: list[Any], init: Path | None, options: dict[str, Any]
) -> tuple[Result, list[Any]]:
    """So that a report need not read the files again. Reading counts as it does in `register`."""
    from regpipe import Pipeline, api
    from regpipe.targets.lists import read_lists

    if read_lists(*files):
        return api.register(*files, init=init, **options), files
    pipeline = Pipeline(api.pipeline_config(**options))
    started = time.perf_counter()
    scans = [pipeline.prepare(file) for file in files]
    reading = time.perf_counter() - started
    result = api.register(scans[0], scans[1], init=init, config=pipeline.config)
    result.stage_seconds["downsample"] += reading
    return dataclasses.replace(result, seconds=result.seconds + reading), scans


@click.command()
@click.argument("source", type=FILE)
@click.argument("target", type=FILE)
@click.option("-o", "--output", type=FILE, help="Write SOURCE, moved into TARGET's frame.")
@click.option("--transform", "matrix", type=FILE, help="Write the 4x4 matrix as text.")
@click.option(
    "--report", type=FILE, help="Show the result, whatever its verdict, in a .html or .png file."
)
@click.option("--init", type=FILE, help="Refine the rough 4x4 in this file, in place of a search.")
@click.option(
    "--use",
    metavar="FIELD=VALUES",
    multiple=True,
    help="Fit only the points with these values, such as classification=2,6. Outputs keep all.",
)
@click.option(
    "--distances", is_flag=True, help="Measure each point's distance to TARGET, as `compare` does."
)
@click.option("--force", is_flag=True, help="Write the files even if the verdict is not aligned.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@COLUMNS
@OVERWRITE
@pipeline_options
def register(
    source: Path,
    target: Path,
    output: Path | None,
    matrix: Path | None,
    report: Path | None,
    init: Path | None,
    use: tuple[str, ...],
    distances: bool,
    force: bool,
    as_json: bool,
    columns: tuple[str, ...],
    overwrite: bool,
    **options: Any,
) -> None:
    """Find the rigid transform that maps SOURCE into TARGET's frame.

    The exit status is 0 only if the verdict is "aligned", and 3 if it is "ambiguous" or "failed".

    \b
    Example:
      regpipe register scan_a.ply scan_b.ply -o aligned.ply --transform T.txt --report r.html
    """
    from regpipe import io
    from regpipe.report import check_report_path

    inputs = [path for path in (source, target, init, options["config"]) if path]
    if output:
        io.check_output(output, inputs)
    if matrix:
        io.check_destination(matrix, inputs)
    if report:
        check_report_path(report, inputs)
    written = [path.resolve() for path in (output, matrix, report) if path]
    if len(set(written)) < len(written):
        raise click.UsageError("Two of --output, --transform and --report name the same file.")
    outputs = Outputs("register", [source, target], overwrite)
    outputs.check(output, matrix, report)
    source, target = with_columns([source, target], columns)
    show_progress()
    start_quickly()
    from regpipe import api
    from regpipe.io.selection import select

    fitted, notes = select(source, target, use) if use else ([source, target], [])
    for note in notes:
        click.echo(note, err=True)
    if report:
        result, scans = _register_keeping_scans(fitted, init, options)
    else:
        result = api.register(*fitted, init=init, **options)
    trusted = result.verdict == "aligned"
    values, summary, fields = result.to_json(), _summary(result, source, target), None
    if distances:
        values["distances"] = None
    if distances and (trusted or force):
        from regpipe.comparison.api import compare
        from regpipe.report import deviation_text

        compared = compare(source, target, transform=result.transform, threads=options["threads"])
        values["distances"], fields = compared.to_json(), {"distance": compared.distances}
        summary += f"\n\n{deviation_text.summary(compared)}"
    click.echo(json.dumps(values) if as_json else summary)
    if trusted or force:
        if matrix:
            io.write_matrix(matrix, result.transform)
            outputs.written(matrix)
        if output:
            notes = io.write_moved(source, result.transform, output, target, fields=fields)
            outputs.written(output, notes)
    elif output or matrix:
        what = "Only the report is" if report else "Nothing"
        click.echo(
            f"{what} written: the verdict is {result.verdict}. --force overrides it.", err=True
        )
        outputs.skipped(output, matrix)
    if report:
        from regpipe.report.pair import pair_names, write_report

        write_report(report, scans[0], scans[1], result, pair_names(source, target))
        outputs.written(report)
    if not trusted:
        raise SystemExit(UNTRUSTED)
