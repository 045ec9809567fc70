"""`regpipe index`: describe a map once, and save it."""

from pathlib import Path
from typing import Any

import click

from regpipe.commands.destinations import Outputs
from regpipe.commands.options import COLUMNS, FILE, OVERWRITE, pipeline_options
from regpipe.commands.reading import show_progress, with_columns
from regpipe.commands.startup import start_quickly


@click.command()
@click.argument("scans", metavar="MAP...", type=FILE, nargs=-1, required=True)
@click.option("-o", "--output", type=FILE, required=True, help="The .map file to write.")
@COLUMNS
@OVERWRITE
@pipeline_options
def index(
    scans: tuple[Path, ...], output: Path, columns: tuple[str, ...], overwrite: bool, **options: Any
) -> None:
    """Describe a map once, so that `register` finds scans in it at once.

    MAP is one file, or its tiles or their folder, all in one frame. --voxel-size stores only that
    size, and --effort sets how densely the map is described.

    \b
    Example:
      regpipe index tiles/*.laz -o site.map
      regpipe register scan.laz site.map
    """
    if options["motion"] or options["within"]:
        raise click.UsageError("--motion and --within belong to `register`; a map serves any.")
    start_quickly()
    from regpipe.alignment.inputs import find_scans
    from regpipe.maps import api
    from regpipe.maps.building import check_map_path

    files, notes = find_scans(scans)
    for note in notes:
        click.echo(note, err=True)
    check_map_path(output, files)
    outputs = Outputs("index", files, overwrite)
    outputs.check(output)
    show_progress()
    saved = api.index(with_columns(files, columns), output, **options).saved
    outputs.written(output)
    sizes = ", ".join(f"{layer.frame.voxel:.3g}" for layer in saved.layers)
    keypoints = sum(layer.keypoints for layer in saved.layers)
    click.echo(f"{output}: {saved.size:,} points; {keypoints:,} keypoints at voxel sizes {sizes}")
