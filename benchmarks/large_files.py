"""Peak memory and CPU time of a command on two large scans: the sample pair, many times over.

python benchmarks/large_files.py FOLDER --millions 40 --suffix .las
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from regpipe.io import Cloud, read_points
from regpipe.io.formats import write_stream
from regpipe.io.stream import Chunk, Stream

DATA = Path(__file__).parents[1] / "data"
MILLION = 10**6
NOISE, CELL = 0.004, 0.05  # metres


def write_scan(sample: Path, path: Path, millions: int) -> None:
    rng, points = np.random.default_rng(0), read_points(sample)
    points = rng.choice(points, MILLION) + rng.normal(0, NOISE, (MILLION, 3))
    points = points[np.lexsort(np.floor(points / CELL).T)].astype("f4").astype(float)
    block = Chunk(points, {"intensity": rng.integers(0, 1000, MILLION, np.uint16)})

    def chunks() -> Iterator[Chunk]:
        for _ in range(millions):
            yield from block.pieces()

    write_stream(path, Stream(Cloud(points[:0], step=1e-3), millions * MILLION, chunks))


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--millions", default=40, help="Of points, in each scan.")
@click.option("--suffix", default=".las")
@click.option("--command", type=click.Choice(["register", "align"]), default="register")
def main(folder: Path, millions: int, suffix: str, command: str) -> None:
    scans = [folder / f"{name}{millions}{suffix}" for name in "ab"]
    for name, scan in zip("ab", scans, strict=True):
        if not scan.exists():
            write_scan(DATA / f"scan_{name}.ply", scan, millions)
    words = [command, *map(str, scans), "-o", str(folder / f"out{suffix}"), "--overwrite"]
    start = [sys.executable, "-c", "from regpipe.commands import main; main()"]
    _, status, used = os.wait4(os.posix_spawn(sys.executable, start + words, os.environ), 0)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{peak / 1e9:.2f} GB, {used.ru_utime:.1f} s user, {used.ru_stime:.1f} s system")
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
