"""The files that data sets keep their fragments in."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from regpipe.datasets.pickles import read_pickled_array
from regpipe.io.contents import Contents
from regpipe.io.npz import read_arrays
from regpipe.io.scan import load_contents


def read_contents(path: Path) -> Contents:
    """Of Predator's .pth, FCGF's .npz, or any file that regpipe reads."""
    if path.suffix == ".pth":
        return load_contents(read_pickled_array(path), str(path))
    if path.suffix == ".npz":
        return load_contents(read_arrays(path, "pcd")[0], str(path))
    return load_contents(path)


def read_fragment(path: Path) -> np.ndarray:
    """(N, 3) float64 points."""
    return read_contents(path).points


def read_numbered(files: Mapping[int, Path], number: int) -> np.ndarray:
    return read_fragment(files[number])


def numbered_files(folder: Path, stem: str = "cloud_bin") -> dict[int, Path]:
    """Each cloud_bin_N.ply, or else cloud_bin_N.pth, by N; or with another stem, those."""
    files = {
        int(match[1]): path
        for path in sorted(folder.glob(f"{stem}_*"), reverse=True)
        if (match := re.fullmatch(rf"{stem}_(\d+)\.(ply|pth)", path.name))
    }
    return dict(sorted(files.items()))
