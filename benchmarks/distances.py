"""CPU time and peak memory of `regpipe compare` on a large scan of a torus, beside Open3D.

python benchmarks/distances.py FOLDER --millions 10

Each run is a process that reads both files and prints the RMS distance, so imports count.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from regpipe.io import Cloud, write_cloud
from regpipe.io.cloud import Lists
from regpipe.io.formats import write_stream
from regpipe.io.stream import Chunk, Stream

RING, TUBE, NOISE = 100.0, 30.0, 0.02  # millimetres
AROUND, ACROSS = 400, 125  # quadrilaterals of the mesh: 100,000 triangles
LINE = 2000  # points across the tube, in one line of the scan
BLOCK = 50_000  # points

REGPIPE = "from regpipe.commands import main; main()"
OPEN3D = {
    "mesh": """
scene = o3d.t.geometry.RaycastingScene()
scene.add_triangles(o3d.t.io.read_triangle_mesh(target))
points = o3d.t.io.read_point_cloud(source).point.positions.to(o3d.core.float32)
found = scene.compute_signed_distance(points).numpy()
""",
    "cloud": """
source, target = map(o3d.io.read_point_cloud, (source, target))
found = np.asarray(source.compute_point_cloud_distance(target))
""",
}
BEFORE = "import sys, numpy as np, open3d as o3d; source, target = sys.argv[1:]"
AFTER = "print('rms', np.sqrt(np.mean(np.square(found, dtype=float))))"


def torus(around: np.ndarray, across: np.ndarray, tube: np.ndarray | float) -> np.ndarray:
    """Both angles are in turns."""
    u, v = 2 * np.pi * around, 2 * np.pi * across
    radius = RING + tube * np.cos(v)
    return np.c_[radius * np.cos(u), radius * np.sin(u), tube * np.sin(v)]


def write_mesh(path: Path) -> None:
    i, j = np.divmod(np.arange(AROUND * ACROSS), ACROSS)
    steps = (0, 0), (1, 0), (1, 1), (0, 1)
    quads = np.transpose([(i + a) % AROUND * ACROSS + (j + b) % ACROSS for a, b in steps])
    faces = Lists.from_rows(np.r_[quads[:, :3], quads[:, [0, 2, 3]]])
    write_cloud(path, Cloud(torus(i / AROUND, j / ACROSS, TUBE), faces=faces))


def write_scan(path: Path, count: int, seed: int) -> None:
    def chunks() -> Iterator[Chunk]:
        rng = np.random.default_rng(seed)
        for start in range(0, count, BLOCK):
            line, step = np.divmod(start + np.arange(BLOCK), LINE)
            around, across = (line + rng.random(BLOCK)) * LINE / count, step + rng.random(BLOCK)
            points = torus(around, across / LINE, rng.normal(TUBE, NOISE, BLOCK))
            yield Chunk(points.astype("f4").astype(float), {})

    write_stream(path, Stream(Cloud(np.empty((0, 3))), count, chunks))


def measure(title: str, code: str, *words: object) -> None:
    command = [sys.executable, "-c", code, *map(str, words)]
    _, status, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        raise click.ClickException(f"{title} failed")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{title}: {used.ru_utime + used.ru_stime:.1f} s, {peak / 1e9:.2f} GB\n", flush=True)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--millions", default=10, help="Of points, in each cloud.")
@click.option("--peer/--no-peer", default=True, help="Run Open3D too.")
def main(folder: Path, millions: int, peer: bool) -> None:
    source = folder / f"torus-scan{millions}.ply"
    targets = {"mesh": folder / "torus.ply", "cloud": folder / f"torus-cloud{millions}.ply"}
    write_mesh(targets["mesh"])
    for seed, path in enumerate([source, targets["cloud"]]):
        if not path.exists():
            write_scan(path, millions * 10**6, seed)
    print(f"The scan's noise is {NOISE}.", flush=True)
    for kind, target in targets.items():
        measure(f"regpipe, {kind}", REGPIPE, "compare", source, target, "--json")
        if peer:
            measure(f"Open3D, {kind}", BEFORE + OPEN3D[kind] + AFTER, source, target)


if __name__ == "__main__":
    main()
