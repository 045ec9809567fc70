"""Find the training scenes in a folder, in whichever release of 3DMatch it holds."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from regpipe.datasets.benchmark_sets import find_logs, read_logged_scene
from regpipe.datasets.fragments import numbered_files, read_numbered
from regpipe.datasets.overlaps import overlapping_pairs
from regpipe.datasets.rgbd import rgbd_scene
from regpipe.datasets.scenes import Pair, Scene
from regpipe.errors import InputError
from regpipe.io import read_matrix
from regpipe.io.decoding import open_text
from regpipe.io.formats import naming

LAYOUTS = (
    "SCENE/cloud_bin_N.ply with SCENE-evaluation/gt.log; "
    "SCENE/cloud_bin_N.pth with cloud_bin_N.info.txt (Predator); "
    "*.npz with SCENE*0.30.txt (FCGF); "
    "or SCENE/camera-intrinsics.txt with seq-NN/frame-*.depth.png and .pose.txt (RGB-D)"
)


def _logged(folder: Path) -> Iterator[Scene]:
    for name, log in find_logs(folder).items():
        scene = read_logged_scene(folder, name, log)
        load = partial(read_numbered, {number: scene.file(number) for number in scene.names})
        pairs = [Pair(p.source, p.target, np.asarray(p.reference)) for p in scene.pairs]
        yield Scene(name, load, pairs)


def _predator_scene(folder: Path) -> Scene:
    """Pairs stay within a sequence, since two sequences need not share a world frame."""
    files: dict[int, Path] = {}
    sequences: dict[tuple[object, ...], dict[int, np.ndarray]] = {}
    for part in [folder, *sorted(folder.glob("seq-*/"))]:
        first = max(files, default=-1) + 1
        for number, file in numbered_files(part).items():
            info = file.with_suffix(".info.txt")
            with naming(info), open_text(info) as stream:
                header, *rows = stream.read().lower().splitlines() or [""]
            if any("inf" in row or "nan" in row for row in rows):  # tracking was lost
                continue
            files[first + number] = file
            sequence = (
                part,
                *header.split()[:2],
            )  # the header: scene, sequence, first and last frame
            sequences.setdefault(sequence, {})[first + number] = read_matrix(info, rigid=True)
    load = partial(read_numbered, files)
    pairs = [pair for poses in sequences.values() for pair in overlapping_pairs(load, poses)]
    return Scene(folder.name, load, pairs)


def _homes(folder: Path, *patterns: str) -> Iterator[Path]:
    """Those among a folder and its subfolders that hold a file of one of the patterns."""
    for home in [folder, *sorted(folder.glob("*/"))]:
        if not home.name.startswith("seq-") and any(any(home.glob(glob)) for glob in patterns):
            yield home


def _predator(folder: Path) -> Iterator[Scene]:
    return map(
        _predator_scene, _homes(folder, "cloud_bin_*.info.txt", "seq-*/cloud_bin_*.info.txt")
    )


def _fcgf_scene(name: str, lists: list[Path]) -> Scene:
    numbers: dict[Path, int] = {}
    pairs = []
    for path in lists:
        with naming(path), open_text(path) as stream:
            for cells in filter(None, map(str.split, stream)):
                ends = [path.parent / cell for cell in cells[:2]]
                if len(ends) < 2:
                    raise InputError(f"a line should name two .npz files, but is {cells[0][:60]!r}")
                if missing := [end.name for end in ends if not end.is_file()]:
                    raise InputError(f"lists {missing[0]}, which is missing")
                target, source = (numbers.setdefault(end, len(numbers)) for end in ends)
                pairs.append(Pair(source, target, np.eye(4)))
    load = partial(read_numbered, dict(enumerate(numbers)))
    return Scene(name, load, pairs, sensor_at_origin=False)


def _fcgf(folder: Path) -> Iterator[Scene]:
    lists: dict[str, list[Path]] = {}
    for path in sorted([*folder.glob("*0.30.txt"), *folder.glob("*/*0.30.txt")]):
        name = path.name.removesuffix("0.30.txt").partition("@")[0].rstrip("-_")
        lists.setdefault(name, []).append(path)
    return map(_fcgf_scene, lists, lists.values(), strict=True)


def _rgbd(folder: Path) -> Iterator[Scene]:
    return map(rgbd_scene, _homes(folder, "seq-*/frame-*.depth.png"))


def find_release(folder: Path) -> list[Scene]:
    """The scenes in `folder` that have a pair, sorted by name; none if it holds no release."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    for release in (_logged, _predator, _fcgf, _rgbd):
        if found := list(release(folder.resolve())):
            if not any(scene.pairs for scene in found):
                raise InputError(f"{folder}: no two fragments have valid poses and overlap")
            return sorted((scene for scene in found if scene.pairs), key=lambda scene: scene.name)
    return []


def find_scenes(folder: Path) -> list[Scene]:
    if scenes := find_release(folder):
        return scenes
    raise InputError(f"{folder}: no training scenes found; expected {LAYOUTS}")
