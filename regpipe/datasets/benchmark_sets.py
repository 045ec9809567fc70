"""Find a benchmark's scenes in a folder, and choose among their pairs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from regpipe.config import nearest_name
from regpipe.datasets.fragments import numbered_files
from regpipe.datasets.kitti import TEST_SEQUENCES, find_sequences, read_sequence
from regpipe.datasets.logs import read_log
from regpipe.datasets.pair_lists import ListedPair, PairList, PoseLimits, read_pair_list
from regpipe.errors import InputError
from regpipe.io.matrix import check_matrix

# Predator's repository keeps its logs in configs/ and its fragments in data/.
_LOG_PLACES = ("", "benchmarks/", "configs/benchmarks/")
_FRAGMENT_PLACES = ("", "test", "indoor/test", "data/indoor/test")
_LOGS = {
    "3dmatch": ["*-evaluation/gt.log", *(f"{at}3DMatch/*/gt.log" for at in _LOG_PLACES)],
    "3dlomatch": [f"{at}3DLoMatch/*/gt.log" for at in _LOG_PLACES],
}
_ETH_STEM, _ETH_LIMITS = "Hokuyo", PoseLimits(2.0, 0.3)
_EXPECTED = {
    "3dmatch": "SCENE/cloud_bin_N.ply with SCENE-evaluation/gt.log (official), "
    "test/SCENE/cloud_bin_N.pth with 3DMatch/SCENE/gt.log (Predator), "
    "SCENE/Hokuyo_N.ply with SCENE/gt.log (ETH), sequences/NN/velodyne with poses/NN.txt (KITTI), "
    "pairs.tsv or SCENE/pairs.tsv",
    "3dlomatch": "3DLoMatch/SCENE/gt.log with SCENE/cloud_bin_N.ply or test/SCENE/cloud_bin_N.pth",
}


def _is_eth(log: Path) -> bool:
    return bool(numbered_files(log.parent, _ETH_STEM))


def find_logs(folder: Path, split: str = "3dmatch") -> dict[str, Path]:
    """Each scene's gt.log, by the scene's name."""
    logs = [log for pattern in reversed(_LOGS[split]) for log in folder.glob(pattern)]
    if not logs and split == "3dmatch" and not find_lists(folder):
        beside = (*folder.absolute().glob("gt.log"), *folder.glob("*/gt.log"))
        logs = [log for log in beside if _is_eth(log) or numbered_files(log.parent)]
    return dict(sorted({log.parent.name.removesuffix("-evaluation"): log for log in logs}.items()))


def _usable(information: np.ndarray | None) -> np.ndarray | None:
    """The first entry counts a pair's true matches. One pair of 3DLoMatch has none."""
    if information is None or not np.isfinite(information).all() or information[0, 0] <= 0:
        return None
    return information


def read_logged_scene(folder: Path, name: str, log: Path) -> PairList:
    places = [folder.absolute() / place / name for place in _FRAGMENT_PLACES]
    stem, limits = (_ETH_STEM, _ETH_LIMITS) if _is_eth(log) else ("cloud_bin", None)
    homes = (place for place in (*places, log.parent.absolute()) if numbered_files(place, stem))
    home = next(homes, places[0])
    files = numbered_files(home, stem)
    poses, info_file = read_log(log), log.with_suffix(".info")
    if not poses:
        raise InputError(f"{log}: lists no pairs")
    if same := [i for i, j in poses if i == j]:
        raise InputError(
            f"{log}: pairs scan {same[0]} with itself, as a trajectory does; "
            "a gt.log must give the pose between two different scans"
        )
    if missing := sorted({number for ends in poses for number in ends} - files.keys()):
        more = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
        raise InputError(
            f"{home}: {stem}_{missing[0]}.ply or .pth is missing{more}; {log} lists it"
        )
    information = read_log(info_file, 6) if info_file.exists() else dict.fromkeys(poses)
    pairs = []
    for (i, j), pose in poses.items():
        if (i, j) not in information:
            raise InputError(f"{info_file}: lacks pair {i} {j}, which {log.name} lists")
        reference = check_matrix(pose, f"{log}: pair {i} {j}")
        pairs.append(ListedPair(j, i, reference, _usable(information[i, j])))
    names = {number: file.name for number, file in files.items()}
    return PairList(name, home, names, pairs, True, limits)


def find_lists(folder: Path) -> list[Path]:
    for place in ("", "*/"):
        found = {file.parent: file for file in sorted(folder.glob(f"{place}pairs.[ct]sv"))}
        if found:
            return list(found.values())
    return []


def _chosen(names: list[str], wanted: Sequence[str]) -> set[str]:
    """A whole name picks that scene, and a part picks every scene whose name has it."""
    chosen = set()
    for part in wanted:
        fitting = [part] if part in names else [name for name in names if part in name]
        if not fitting:
            raise InputError(
                f"no scene is named '{part}'; did you mean '{nearest_name(part, names)}'?"
            )
        chosen.update(fitting)
    return chosen or set(names)


def find_benchmark(
    path: Path, split: str = "3dmatch", scenes: Sequence[str] = ()
) -> list[PairList]:
    """The scenes of a folder or of one list, with every log parsed and every scan found."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or list")
    if logs := find_logs(path, split):
        names = sorted(_chosen(list(logs), scenes))
        return [read_logged_scene(path, name, logs[name]) for name in names]
    files = [path] if path.is_file() else find_lists(path)
    if not files and split == "3dmatch" and (sequences := find_sequences(path)):
        wanted = scenes or [name for name in TEST_SEQUENCES if name in sequences]
        return [read_sequence(sequences[name]) for name in sorted(_chosen([*sequences], wanted))]
    if not files or split != "3dmatch":
        raise InputError(f"{path}: no {split} pairs found; expected {_EXPECTED[split]}")
    lists = [read_pair_list(file) for file in files]
    chosen = _chosen([scene.name for scene in lists], scenes)
    return [scene for scene in lists if scene.name in chosen]


def subsample(scenes: list[PairList], every: int, non_consecutive: bool) -> list[PairList]:
    """Every so many pairs, counted through all scenes. Scenes that keep none are dropped."""
    position, kept = count(), []
    for scene in scenes:
        pairs = [
            pair for pair in scene.pairs if not (non_consecutive and scene.is_consecutive(pair))
        ]
        if pairs := [pair for pair in pairs if next(position) % every == 0]:
            kept.append(replace(scene, pairs=pairs))
    if not kept:
        raise InputError("no pairs are left, since all of them are consecutive")
    return kept
