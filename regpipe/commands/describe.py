"""`regpipe describe`: keypoints and descriptors for other estimators."""

from pathlib import Path
from typing import Any

import click

from regpipe.commands.destinations import Outputs, destinations
from regpipe.commands.options import OVERWRITE, pipeline_options

_PATH = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)
@click.option(
    "-o",
    "--output",
    type=_PATH,
    default="descriptors",
    show_default=True,
    help="Folder for the .npz files.",
)
@click.option(
    "--keypoints",
    type=click.IntRange(min=1),
    default=5000,
    show_default=True,
    help="Random points a scan.",
)
@click.option("--json", "as_json", is_flag=True, help="Print what was written as JSON.")
@OVERWRITE
@pipeline_options
def describe(
    files: tuple[Path, ...],
    output: Path,
    keypoints: int,
    as_json: bool,
    overwrite: bool,
    **options: Any,
) -> None:
    """Write each FILE's keypoints and descriptors to an .npz file.

    Descriptors match only at one voxel size. Describe scans that belong together in one call, or
    give later calls the first one's --voxel-size.

    \b
    Example:
      regpipe describe scan_a.ply scan_b.ply -o descriptors/
    """
    import json

    from regpipe.api import pipeline_config
    from regpipe.datasets.fragments import read_fragment
    from regpipe.io import check_destination
    from regpipe.io.folders import make_folder
    from regpipe.jobs.provenance import pipeline_key
    from regpipe.pipeline.graph import Pipeline
    from regpipe.pipeline.scan import shared_voxel
    from regpipe.pipeline.stored import save_features

    config = pipeline_config(**options)
    pipeline, key = Pipeline(config), pipeline_key(config)
    sources = destinations(files, output, ".npz")
    # A first pass reads every file, so that a bad one is named before anything is written.
    sizes = [pipeline.prepare(read_fragment(file)).sizes for file in sources.values()]
    voxel = config.voxel_size or shared_voxel(sizes)
    for path, file in sources.items():
        check_destination(make_folder(path.parent) / path.name, files)
        Outputs("describe", [file], overwrite).check(path)
    written = []
    for path, file in sources.items():
        features = pipeline.describe(read_fragment(file), keypoints, voxel)
        save_features(path, features, voxel, key)
        Outputs("describe", [file], overwrite).written(path)
        count = len(features.keypoints)
        written.append(
            {"file": str(file), "output": str(path), "keypoints": count, "voxel_size": voxel}
        )
        click.echo(f"{path}: {count:,} keypoints, voxel size {voxel!r}", err=as_json)
    if as_json:
        click.echo(json.dumps(written))
