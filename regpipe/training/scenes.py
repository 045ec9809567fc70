"""Which scenes the descriptor trains on, and which are held out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from regpipe.datasets.releases import LAYOUTS, find_release
from regpipe.datasets.scenes import Pair, Scene
from regpipe.errors import InputError

_HELD_OUT_EVERY = 8  # scenes
_HELD_OUT_SHARE = 0.2  # of a lone scene's scans


def read_scenes(path: Path, weights: str | None, cache: Path, workers: int) -> list[Scene]:
    """A release's scenes, or else the user's own scans, which `weights` register if need be."""
    if not path.is_file() and (scenes := find_release(path)):
        return scenes
    from regpipe.training.own_scans import find_own_scans, posed_scenes

    if lists := find_own_scans(path):
        return posed_scenes(lists, weights, cache, workers)
    raise InputError(
        f"{path}: no training scenes found; expected two or more scans; pairs.tsv; {LAYOUTS}"
    )


def _ends(pairs: list[Pair]) -> set[int]:
    return {end for pair in pairs for end in (pair.source, pair.target)}


def split_scene(scene: Scene) -> tuple[Scene, Scene]:
    """The pairs among the last scans are held out, and none of those scans is trained on."""
    wanted, held = _HELD_OUT_SHARE * len(_ends(scene.pairs)), set[int]()
    for pair in sorted(scene.pairs, key=lambda pair: -min(pair.source, pair.target)):
        if len(held) < wanted:
            held |= _ends([pair])
    kept = [pair for pair in scene.pairs if not _ends([pair]) & held]
    if not kept:
        raise InputError(
            f"{scene.name} has too few pairs to hold any out: it takes two that share no scan. "
            "Add scans, or pass --validation"
        )
    unseen = [pair for pair in scene.pairs if _ends([pair]) <= held]
    return replace(scene, pairs=kept), replace(scene, pairs=unseen)


def split_scenes(
    data: str | None, validation: str | None, read: Callable[[Path], list[Scene]]
) -> tuple[list[Scene], list[Scene]]:
    """The scenes to train on, and the held-out ones."""
    if data is None:
        return [], read(Path(validation)) if validation else []
    folder = Path(data)
    if (folder / "train").is_dir():
        folder = folder / "train"
    scenes = read(folder)
    if validation is None and folder.name == "train" and (folder.parent / "val").is_dir():
        validation = str(folder.parent / "val")
    if validation is not None:
        return scenes, read(Path(validation))
    if len(scenes) == 1:
        kept, unseen = split_scene(scenes[0])
        return [kept], [unseen]
    held_out = scenes[len(scenes) // 2 % _HELD_OUT_EVERY :: _HELD_OUT_EVERY]
    return [scene for scene in scenes if not any(scene is other for other in held_out)], held_out
