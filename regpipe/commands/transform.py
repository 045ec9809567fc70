"""`regpipe transform`: apply a saved matrix to a file."""

from pathlib import Path

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, OVERWRITE
from regpipe.commands.reading import show_progress, with_columns

_FILE = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("cloud", type=_FILE)
@click.argument("matrix", type=_FILE)
@click.option(
    "-o", "--output", type=_FILE, required=True, help="File to write, in its extension's format."
)
@click.option(
    "--target", type=_FILE, help="LAS or E57 file whose reference system the output gets."
)
@COLUMNS
@OVERWRITE
def transform(
    cloud: Path,
    matrix: Path,
    output: Path,
    target: Path | None,
    columns: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Move CLOUD by the 4x4 transform in the text file MATRIX.

    It may include a scale. Colours, intensity and other fields are kept, and normals are turned.

    \b
    Example:
      regpipe transform scan.laz T.txt -o moved.laz
    """
    from regpipe import io

    (source,) = with_columns([cloud], columns)
    outputs = Outputs("transform", [cloud], overwrite)
    io.check_output(output, [cloud, matrix, *filter(None, [target])])
    outputs.check(output)
    show_progress()
    outputs.written(output, io.write_moved(source, io.read_matrix(matrix), output, target))
