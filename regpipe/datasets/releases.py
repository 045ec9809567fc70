"""Find the training scenes in a folder."""

from functools import partial
from pathlib import Path

import numpy as np

from regpipe.datasets.scenes import Pair, Scene
from regpipe.io import read_points


def _fragment(folder: Path, number: int) -> np.ndarray:
    return read_points(folder / f"cloud_bin_{number}.ply")


def find_scenes(folder: Path) -> list[Scene]:
    """The scenes in `folder`, sorted by name."""
    scenes = []
    for log in sorted(folder.glob("*-evaluation/gt.log")):
        name = log.parent.name.removesuffix("-evaluation")
        rows = np.array(log.read_text().split(), float).reshape(-1, 19)
        pairs = [Pair(int(row[1]), int(row[0]), row[3:].reshape(4, 4)) for row in rows]
        scenes.append(Scene(name, partial(_fragment, folder / name), pairs))
    return scenes
