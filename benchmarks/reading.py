"""Time `regpipe.read_points` beside Open3D or laspy on the same files, and print a table.

    python benchmarks/reading.py FOLDER

The files are generated into FOLDER (200 MB) on the first run and reused afterwards.
"""

import time
from collections.abc import Callable
from pathlib import Path

import click
import laspy
import numpy as np

from regpipe.dependencies import import_open3d
from regpipe.io import atomic_path, read_points

open3d = import_open3d()

FILES = {
    "binary.ply": "PLY, binary",
    "ascii.ply": "PLY, ASCII",
    "binary.pcd": "PCD, binary",
    "compressed.pcd": "PCD, compressed",
    "ascii.pcd": "PCD, ASCII",
    "points.xyz": "XYZ",
    "points.pts": "PTS",
    "1.2.las": "LAS 1.2",
    "1.2.laz": "LAZ 1.2",
    "1.4.laz": "LAZ 1.4",
}
SECONDS_A_FILE = 1.5  # rounds are repeated for this long; the fastest counts


def terrain(count: int) -> np.ndarray:
    """Hills with 1 cm of noise, in scan order."""
    rng = np.random.default_rng(0)
    x, y = np.linspace(0, 100, count), np.arange(count) % 3000 / 30
    points = np.stack([x, y, np.sin(x / 5) * np.cos(y / 7) * 3], axis=1)
    return (points + rng.normal(0, 0.01, points.shape)).round(3)


def generate(path: Path, count: int) -> None:
    """Each file is written by the peer that it is timed against."""
    points = terrain(count)
    with atomic_path(path) as temporary:
        if path.suffix in (".las", ".laz"):
            version = path.stem[-3:]
            las = laspy.create(point_format=1 if version == "1.2" else 6, file_version=version)
            las.header.scales = np.full(3, 0.001)
            las.xyz = points
            las.intensity = np.random.default_rng(1).integers(0, 4096, count)
            las.gps_time = 3e8 + 1e-5 * np.arange(count)
            las.write(temporary)
        else:
            cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
            options = {"write_ascii": "ascii" in path.name, "compressed": "compressed" in path.name}
            open3d.io.write_point_cloud(str(temporary), cloud, **options)


def with_open3d(path: Path) -> np.ndarray:
    return np.asarray(open3d.io.read_point_cloud(str(path)).points)


def with_laspy(path: Path) -> np.ndarray:
    return laspy.read(path).xyz


def race(path: Path, count: int, *readers: Callable[[Path], np.ndarray]) -> list[float]:
    """Each reader's best CPU time in seconds, taking turns."""
    with path.open("rb") as stream:  # into the page cache, or the first reader pays for the disk
        while stream.read(2**24):
            pass
    best, deadline = [np.inf] * len(readers), time.perf_counter() + SECONDS_A_FILE
    while time.perf_counter() < deadline:
        for index, read in enumerate(readers):
            start = time.process_time()
            found = len(read(path))
            best[index] = min(best[index], time.process_time() - start)
            if found != count:
                raise click.ClickException(f"{path}: {read.__name__} gave {found:,} points")
    return best


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--points", "counts", multiple=True, default=[100_000, 1_000_000])
def main(folder: Path, counts: tuple[int, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("| Format | Points | regpipe (ms) | Peer | Peer (ms) | Peer / regpipe |")
    print("|---|--:|--:|---|--:|--:|")
    for count in counts:
        for name, label in FILES.items():
            path = folder / f"{count}-{name}"
            if not path.exists():
                generate(path, count)
            peer, read = ("laspy", with_laspy) if "LA" in label else ("Open3D", with_open3d)
            ours, theirs = race(path, count, read_points, read)
            cells = f"{1e3 * ours:,.1f} | {peer} | {1e3 * theirs:,.1f} | {theirs / ours:.1f}"
            print(f"| {label} | {count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
