"""`regpipe register`: align one scan with another."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regpipe.commands.options import pipeline_options
from regpipe.commands.startup import start_quickly

if TYPE_CHECKING:
    from regpipe.pipeline.result import Result

UNTRUSTED = 3  # exit status
_FILE = click.Path(path_type=Path, readable=False)


def _summary(result: "Result", source: Path, target: Path) -> str:
    # At map coordinates, a rotation's tenth decimal is a millimetre.
    decimals = 9 if abs(result.transform[:3, 3]).max() < 1e3 else 13
    cells = [[f"{value + 0:.{decimals}f}" for value in row] for row in result.transform]
    width = max(len(cell) for row in cells for cell in row) + 2
    return "\n".join(
        [
            f"Transform that maps {source} into the frame of {target}:",
            *("".join(cell.rjust(width) for cell in row) for row in cells),
            f"Verdict:  {result.verdict} (confidence {result.confidence:.3f}). {result.reason}",
            f"Overlap:  {result.overlap:.0%} of the source",
            f"Residual: {result.rmse:.3g} RMS, at a voxel size of {result.voxel_size:.3g}",
        ]
    )


@click.command()
@click.argument("source", type=_FILE)
@click.argument("target", type=_FILE)
@click.option("-o", "--output", type=_FILE, help="Write SOURCE, moved into TARGET's frame.")
@click.option("--transform", "matrix", type=_FILE, help="Write the 4x4 matrix as text.")
@click.option("--init", type=_FILE, help="Refine the rough 4x4 in this file, in place of a search.")
@click.option("--force", is_flag=True, help="Write the files even if the verdict is not aligned.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@pipeline_options
def register(
    source: Path,
    target: Path,
    output: Path | None,
    matrix: Path | None,
    init: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the rigid transform that maps SOURCE into TARGET's frame.

    The exit status is 0 only if the verdict is "aligned", and 3 if it is "ambiguous" or "failed".

    \b
    Example:
      regpipe register scan_a.ply scan_b.ply -o aligned.ply --transform T.txt
    """
    from regpipe import io

    inputs = [path for path in (source, target, init, options["config"]) if path]
    if output:
        io.check_output(output, inputs)
    if matrix:
        io.check_destination(matrix, inputs)
    if output and matrix and output.resolve() == matrix.resolve():
        raise click.UsageError("--output and --transform name the same file.")
    start_quickly()
    from regpipe import api

    result = api.register(source, target, init=init, **options)
    click.echo(json.dumps(result.to_json()) if as_json else _summary(result, source, target))
    trusted = result.verdict == "aligned"
    if trusted or force:
        if matrix:
            io.write_matrix(matrix, result.transform)
        for note in io.write_moved(source, result.transform, output, target) if output else []:
            click.echo(f"{output}: {note}", err=True)
    elif output or matrix:
        click.echo(
            f"Nothing written: the verdict is {result.verdict}. --force writes it.", err=True
        )
    if not trusted:
        raise SystemExit(UNTRUSTED)
