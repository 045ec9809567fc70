"""KITTI odometry's pairs of LiDAR scans 10 m apart, as FCGF, D3Feat and Predator choose them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from regpipe.datasets.pair_lists import ListedPair, PairList, PoseLimits
from regpipe.errors import InputError
from regpipe.geometry.transforms import rigid
from regpipe.io.decoding import open_text
from regpipe.io.formats import naming
from regpipe.io.matrix import check_matrix

TEST_SEQUENCES = "08", "09", "10"
_LIMITS = PoseLimits(5.0, 2.0)
_APART = 10.0  # metres
_LOOK_AHEAD = 100  # frames
_WRONG_PAIR = "08", 15, 58  # its poses are far off, so the papers leave it out


def find_sequences(folder: Path) -> dict[str, Path]:
    """Those that have scans and poses, by name."""
    found = (
        scans.parent
        for root in (folder / "dataset", folder)
        for scans in sorted(root.glob("sequences/*/velodyne/"))
    )
    return {home.name: home.absolute() for home in found if _poses_file(home).is_file()}


def _poses_file(home: Path) -> Path:
    return home.parents[1] / "poses" / f"{home.name}.txt"


def _matrices(path: Path, prefix: str = "") -> np.ndarray:
    """(N, 4, 4) from the lines that start with `prefix`, each a 3x4 by rows."""
    with naming(path), open_text(path) as stream:
        lines = [line.removeprefix(prefix).split() for line in stream if line.startswith(prefix)]
        try:
            rows = np.array([cells for cells in lines if cells], float)
        except ValueError:
            rows = np.empty(0)
        if rows.shape[1:] != (12,):
            raise InputError(
                f"needs {f'a line {prefix} with' if prefix else 'lines of'} 12 numbers"
            )
        matrices = (rigid(row[:, :3], row[:, 3]) for row in rows.reshape(-1, 3, 4))
        return np.array([check_matrix(matrix, "a pose") for matrix in matrices])


def _frames_apart(places: np.ndarray) -> Iterator[tuple[int, int]]:
    """A frame and the last one within 10 m of it. The next pair starts after that."""
    first = 0
    while first < len(places):
        ahead = np.linalg.norm(places[first : first + _LOOK_AHEAD] - places[first], axis=1)
        steps = max(int(np.argmax(ahead > _APART)) - 1, 0)
        if steps:
            yield first, first + steps
        first += steps + 1


def read_sequence(home: Path) -> PairList:
    cameras = _matrices(_poses_file(home))
    lidars = cameras @ _matrices(home / "calib.txt", "Tr:")[0]
    pairs = [
        ListedPair(source, target, np.linalg.solve(lidars[target], lidars[source]))
        for source, target in _frames_apart(cameras[:, :3, 3])
        if (home.name, source, target) != _WRONG_PAIR
    ]
    if not pairs:
        raise InputError(f"{_poses_file(home)}: has no two frames {_APART:g} m apart")
    names = {end: f"velodyne/{end:06}.bin" for pair in pairs for end in (pair.source, pair.target)}
    if missing := [name for name in names.values() if not (home / name).is_file()]:
        raise InputError(
            f"{home / missing[0]}: no such file, though its sequence has a pose for it"
        )
    return PairList(home.name, home, names, pairs, False, _LIMITS)
