"""Time and peak memory of the whole command, from 100 thousand points a scan to 10 million.

python benchmarks/scaling.py SCRATCH_FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np

from regpipe.datasets import simulator
from regpipe.geometry.transforms import invert, rms_distance
from regpipe.io import read_points, write_points

_ROOM = 11


def _write_pair(folder: Path, count: int) -> tuple[list[Path], np.ndarray]:
    """Two views of a simulated room, at the camera resolution that gives about `count` points."""
    scene, views = simulator.random_scene("room", _ROOM), simulator.simulate("room", _ROOM)
    rows = 8 * round(np.sqrt(count * 3 / 4) / 8)
    camera = simulator.depth_camera(rows * 4 // 3 // 8 * 8, rows, noise=0.003)
    files = [folder / f"{name}-{count}.ply" for name in "ab"]
    for seed, (file, view) in enumerate(zip(files, views, strict=True)):
        if not file.exists():
            write_points(file, simulator.scan(scene, camera, view.pose, seed).points)
    return files, invert(views[1].pose) @ views[0].pose


def _run(files: list[Path]) -> tuple[float, float, dict]:
    # A small process stands between, since a child inherits this one's peak memory.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:]);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [str(Path(sys.executable).with_name("regpipe")), "register", *map(str, files)]
    printed = subprocess.check_output(
        [sys.executable, "-c", launcher, *command, "--json"], text=True
    )
    document, figures = printed.splitlines()
    seconds, kilobytes = map(float, figures.split())
    return seconds, kilobytes / 1000, json.loads(document)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    click.echo("| Points a scan | Seconds | MB | Verdict | Error (mm) |\n|--:|--:|--:|---|--:|")
    for count in (10**5, 10**6, 10**7):
        files, truth = _write_pair(folder, count)
        seconds, memory, result = sorted((_run(files) for _ in range(3)), key=lambda run: run[0])[1]
        points = read_points(files[0])
        error = 1000 * rms_distance(np.array(result["transform"]), truth, points[::100])
        cells = (
            f"{len(points):,}",
            f"{seconds:.2f}",
            f"{memory:.0f}",
            result["verdict"],
            f"{error:.2f}",
        )
        click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
