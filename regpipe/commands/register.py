"""`regpipe register`: align one scan, or each of several, with another."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, FILE, OVERWRITE, pipeline_options
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.startup import start_quickly
from regpipe.errors import InputError, OutputError

if TYPE_CHECKING:
    from regpipe.api import OneTarget

UNTRUSTED = 3  # exit status


class _Files(NamedTuple):
    """What is written for one source."""

    output: Path | None
    matrix: Path | None
    report: Path | None


def _files_in_folders(sources: tuple[Path, ...], folders: _Files) -> list[_Files]:
    """Each source's files go by its name. The moved cloud keeps its format, if that is written."""
    if len({source.resolve() for source in sources}) < len(sources):
        raise click.UsageError("A source is given twice.")
    for folder in filter(None, folders):
        if folder.is_file() or (folder.suffix.lower() in _file_suffixes() and not folder.is_dir()):
            raise click.UsageError(f"{folder}: with several sources, an output must be a folder.")
    root = os.path.commonpath([source.parent.resolve() for source in sources])
    files = []
    for source in sources:
        name = source.parent.resolve().relative_to(root) / source.name
        moved = name.with_suffix(".e57") if name.suffix.lower() == ".ptx" else name
        names = str(moved), f"{name}.txt", f"{name}.html"
        files.append(_Files._make(f and f / n for f, n in zip(folders, names, strict=True)))
    return files


def _file_suffixes() -> set[str]:
    from regpipe.io.formats import FORMATS

    return {*FORMATS, ".html", ".png"}


def _check(files: list[_Files], inputs: list[Path], make_folders: bool) -> None:
    from regpipe import io
    from regpipe.io.folders import make_folder
    from regpipe.report import check_report_path

    checks = io.check_output, io.check_destination, check_report_path
    for path, check in (both for each in files for both in zip(each, checks, strict=True)):
        if path:
            if make_folders:
                make_folder(path.parent)
            check(path, inputs)
    written = [path.resolve() for each in files for path in each if path]
    if len(set(written)) < len(written):
        raise click.UsageError("Two of --output, --transform and --report name the same file.")


class _Job(NamedTuple):
    """What all sources share."""

    target: Any
    registrar: OneTarget
    distances: bool
    force: bool
    threads: int | None

    def run(
        self, source: Any, files: _Files, outputs: Outputs, show: Callable[[dict, str], None]
    ) -> bool:
        """Register one source, show its result and write its files. Returns if it is aligned."""
        from regpipe import io
        from regpipe.report.result_text import summary

        result, scans, notes = self.registrar.register(source)
        for note in notes:
            click.echo(note, err=True)
        trusted, (output, matrix, report) = result.verdict == "aligned", files
        values, text, fields = result.to_json(), summary(result, source, self.target), None
        if self.distances:
            values["distances"] = None
        if self.distances and (trusted or self.force):
            from regpipe.comparison.api import compare
            from regpipe.report import deviation_text

            found = compare(source, self.target, transform=result.transform, threads=self.threads)
            values["distances"], fields = found.to_json(), {"distance": found.distances}
            text += f"\n\n{deviation_text.summary(found)}"
        show(values, text)
        if trusted or self.force:
            if matrix:
                io.write_matrix(matrix, result.transform)
                outputs.written(matrix)
            if output:
                notes = io.write_moved(source, result.transform, output, self.target, fields=fields)
                outputs.written(output, notes)
        elif output or matrix:
            what = "Only the report is" if report else "Nothing"
            click.echo(
                f"{what} written: the verdict is {result.verdict}. --force overrides it.", err=True
            )
            outputs.skipped(output, matrix)
        if report:
            from regpipe.report.pair import pair_names, write_report

            write_report(report, scans[0], scans[1], result, pair_names(source, self.target))
            outputs.written(report)
        return trusted


def _run_each(job: _Job, tasks: list[tuple[Any, _Files, Outputs]], as_json: bool) -> int:
    """A source that cannot be used stops no other. Returns the exit status."""
    job.registrar.open()
    entries: list[dict[str, Any]] = []
    statuses = set()

    def show(values: dict, text: str) -> None:
        entries[-1] |= values
        if not as_json:
            click.echo(f"{text}\n")

    for source, files, outputs in tasks:
        entries.append({"source": str(source)})
        try:
            statuses.add(0 if job.run(source, files, outputs, show) else UNTRUSTED)
        except (InputError, OutputError) as error:
            entries[-1]["error"] = str(error)
            click.echo(f"Error: {error}", err=True)
            outputs.skipped(*files)
            statuses.add(1)
    aligned = sum(entry.get("verdict") == "aligned" for entry in entries)
    click.echo(
        json.dumps(entries) if as_json else f"{aligned} of {len(tasks)} sources are aligned."
    )
    return min(statuses - {0}, default=0)


@click.command()
@click.argument("sources", metavar="SOURCE...", type=FILE, nargs=-1, required=True)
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
    sources: tuple[Path, ...],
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
    """Find the transform that maps SOURCE into TARGET's frame.

    TARGET may be a .map from `regpipe index`, and both may be lists of surveyed targets. With
    several sources, -o, --transform and --report name folders, and --json prints a list.

    The exit status is 0 only if the verdict is "aligned", and 3 if it is "ambiguous" or "failed".

    \b
    Example:
      regpipe register scan_a.ply scan_b.ply -o aligned.ply --transform T.txt --report r.html
    """
    from regpipe.io.archive import is_map

    if distances and is_map(target):
        raise click.UsageError("--distances needs the map's own points; a .map has them thinned.")
    is_one, given = len(sources) == 1, _Files(output, matrix, report)
    files = [given] if is_one else _files_in_folders(sources, given)
    inputs = [path for path in (*sources, target, init, options["config"]) if path]
    _check(files, inputs, make_folders=not is_one)
    outputs = [Outputs("register", [source, target], overwrite) for source in sources]
    for each, own in zip(outputs, files, strict=True):
        each.check(*own)
    *scans, target = with_columns([*sources, target], columns)
    show_progress()
    start_quickly()
    from regpipe import Pipeline, api

    registrar = api.OneTarget(Pipeline(api.pipeline_config(**options)), target, init, use)
    job = _Job(target, registrar, distances, force, options["threads"])

    def show(values: dict, text: str) -> None:
        click.echo(json.dumps(values) if as_json else text)

    if is_one:
        status = 0 if job.run(scans[0], given, outputs[0], show) else UNTRUSTED
    else:
        status = _run_each(job, list(zip(scans, files, outputs, strict=True)), as_json)
    if status:
        raise SystemExit(status)
