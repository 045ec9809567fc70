"""`regpipe align`: put a whole set of scans into one frame."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, OVERWRITE, pipeline_options
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.register import UNTRUSTED
from regpipe.commands.startup import start_quickly

if TYPE_CHECKING:
    from regpipe.alignment.result import Alignment

_PATH = click.Path(path_type=Path, readable=False)
_MANY = 20  # scans, from which processes repay the time that they take to start


def _summary(result: Alignment) -> str:
    kept = [pair for pair in result.pairs if pair.kept]
    lines = [
        f"Placed {len(result.placed)} of {len(result.scans)} scans "
        f"in the frame of {result.scans[result.placed[0]].name}."
    ]
    for index, scan in enumerate(result.scans):
        own = [pair for pair in kept if index in (pair.source, pair.target)]
        if scan.transform is None:
            lines.append(f"  {scan.name}: NOT PLACED. {scan.reason}")
        elif own:
            best = max(own, key=lambda pair: pair.overlap)
            pairs = f"{len(own)} pair{'s' * (len(own) > 1)}"
            lines.append(
                f"  {scan.name}: {pairs}; the widest overlaps {best.overlap:.0%}, "
                f"at {best.rmse:.2g} RMS"
            )
    return "\n".join(lines)


def _write_report(path: Path, result: Alignment) -> None:
    from regpipe.io import load_scan
    from regpipe.report.alignment import ReportEdge, ReportScan, write_alignment_report

    files = [Path(scan.source).absolute() for scan in result.scans]
    folder = os.path.commonpath([file.parent for file in files])
    scans = [
        ReportScan(
            str(file.relative_to(folder)), load_scan(scan.source), scan.transform, scan.reason
        )
        for file, scan in zip(files, result.scans, strict=True)
    ]
    edges = [ReportEdge(p.source, p.target, p.kept, p.overlap, p.confidence) for p in result.pairs]
    write_alignment_report(path, scans, edges, result.stage_seconds)


def _check_outputs(
    inputs: list[Any], output: Path | None, trajectory: Path | None, report: Path | None
) -> None:
    from regpipe import io
    from regpipe.report import check_report_path

    paths = [path.resolve() for path in (output, trajectory, report) if path]
    if output:
        io.check_output(output, inputs)
    if trajectory:
        io.check_destination(trajectory, inputs)
    if report:
        check_report_path(report, inputs)
    if len(set(paths)) < len(paths):
        raise click.UsageError("--output, --trajectory and --report must name different files.")


def _run(scans: list[Path], cache: Path | None, workers: int | None, **options: Any) -> Alignment:
    import logging

    start_quickly()
    from regpipe.alignment import api
    from regpipe.alignment.cache import user_cache
    from regpipe.pipeline.search.runner import available_cores
    from regpipe.report.progress import track

    # Dask logs a page of tracebacks for a lost scheduler, which gets one line here.
    logging.getLogger("distributed.client").disabled = True
    if workers is None and len(scans) >= _MANY:
        workers = min(options["threads"] or available_cores(), len(scans) // 4)
    return api.align(scans, cache=cache or user_cache(), workers=workers, track=track, **options)


@click.command()
@click.argument("given", metavar="SCAN...", nargs=-1, required=True, type=_PATH)
@click.option("-o", "--output", type=_PATH, help="Write the placed scans as one cloud.")
@click.option(
    "--trajectory", type=_PATH, help="Write the poses as a .log.  [default: beside OUTPUT]"
)
@click.option("--report", type=_PATH, help="Write a page (.html) or a picture (.png).")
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
    report: Path | None,
    as_json: bool,
    columns: tuple[str, ...],
    overwrite: bool,
    **options: Any,
) -> None:
    """Put unordered scans, or a folder of them, into the first scan's frame.

    Scans that cannot be placed are listed with the reason and left out, and the exit status is
    then 3. Run a stopped command again to resume it.

    \b
    Examples:
      regpipe align scans/ -o merged.ply --report report.html
      regpipe align north.laz east.laz hall.e57 --trajectory poses.log
    """
    if options["cluster"] and options["workers"]:
        raise click.UsageError("--workers has no effect with --cluster")
    from regpipe.alignment.inputs import find_scans

    scans, notes = find_scans(given)
    for note in notes:
        click.echo(note, err=True)
    trajectory = trajectory or (output and output.parent / f"{output.stem}.log")
    _check_outputs([*scans, *filter(None, [options["config"]])], output, trajectory, report)
    outputs = Outputs("align", scans, overwrite)
    outputs.check(output, trajectory, report)

    result = _run(with_columns(scans, columns), **options)
    show_progress()
    click.echo(json.dumps(result.to_json()) if as_json else _summary(result))
    if report:
        _write_report(report, result)
        outputs.written(report)
    if len(result.placed) > 1 or result.complete:
        if output:
            outputs.written(output, result.write_cloud(output))
        if trajectory:
            result.write_trajectory(trajectory)
            outputs.written(trajectory)
    elif trajectory:
        click.echo("No cloud or poses written: no two scans could be joined.", err=True)
        outputs.skipped(output, trajectory)
    if not result.complete:
        raise SystemExit(UNTRUSTED)
