"""`regpipe transform`: apply a saved matrix to a file."""

from pathlib import Path

import click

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
def transform(cloud: Path, matrix: Path, output: Path, target: Path | None) -> None:
    """Move CLOUD by the 4x4 transform in the text file MATRIX.

    Colours, intensity and other fields are kept, and normals are turned.

    \b
    Example:
      regpipe transform scan.laz T.txt -o moved.laz
    """
    from regpipe import io

    io.check_output(output, [cloud, matrix])
    for note in io.write_moved(cloud, io.read_matrix(matrix), output, target):
        click.echo(f"{output}: {note}", err=True)
