"""Which layout a folder has."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from regpipe.errors import InputError
from regpipe.shapes.config import ShapeTask
from regpipe.shapes.data import folders, hdf5, resampled, shapenet
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.shape_set import TO_Y_UP, ShapeSet, Up


class Layout(NamedTuple):
    name: str
    files: str
    tasks: tuple[ShapeTask, ...]
    matches: Callable[[Path], bool]
    read: Callable[[Path, Request], ShapeSet]
    up: Up = "y"


_RELEASES = [
    Layout(
        "ModelNet40 HDF5",
        "shape_names.txt, ply_data_{train,test}*.h5",
        ("classifier", "normals"),
        hdf5.is_modelnet,
        hdf5.read_modelnet,
    ),
    Layout(
        "ModelNet normal_resampled",
        "modelnet40_{shape_names,train,test}.txt, CLASS/CLASS_0001.txt",
        ("classifier", "normals"),
        resampled.is_resampled,
        resampled.read_resampled,
    ),
    Layout(
        "ModelNet OFF",
        "CLASS/{train,test}/CLASS_0001.off",
        ("classifier",),
        folders.is_modelnet_off,
        folders.read_folders,
        up="z",
    ),
    Layout(
        "ScanObjectNN",
        "main_split/{training,test}_objectdataset_augmentedrot_scale75.h5",
        ("classifier",),
        hdf5.is_scanobjectnn,
        hdf5.read_scanobjectnn,
    ),
    Layout(
        "ShapeNetPart",
        "synsetoffset2category.txt, train_test_split/, 02691156/",
        ("classifier", "segmenter", "normals"),
        shapenet.is_shapenet,
        shapenet.read_shapenet,
    ),
]
_OWN = Layout(
    "a folder a class",
    "CLASS/*.ply, CLASS/{train,test}/*.ply or {train,test}/CLASS/*.ply, in any cloud format",
    ("classifier", "segmenter", "normals"),
    folders.is_folders,
    folders.read_folders,
)


def _find_layout(folder: Path, task: ShapeTask) -> tuple[Path, Layout]:
    def releases(*places: Path) -> list[tuple[Path, Layout]]:
        return [(place, kind) for place in places for kind in _RELEASES if kind.matches(place)]

    # Archives unpack into a folder of their own name, so look one level down too.
    found = releases(folder)[:1] or releases(*folders.visible(folder))
    usable = [(place, kind) for place, kind in found if task in kind.tasks]
    if len(usable) > 1:
        names = ", ".join(place.name for place, _ in usable)
        raise InputError(f"{folder}: holds several data sets; choose one of {names}")
    if usable or (not found and _OWN.matches(folder)):
        return usable[0] if usable else (folder, _OWN)
    cause = "holds no shapes" if folder.is_dir() else "no such folder"
    if found:
        cause = f"{found[0][1].name} has no {'parts' if task == 'segmenter' else 'normals'}"
    expected = [f"{kind.name} ({kind.files})" for kind in (*_RELEASES, _OWN) if task in kind.tasks]
    raise InputError(f"{folder}: {cause}. Expected {'; or '.join(expected)}")


def load_shapes(folder: Path, request: Request) -> ShapeSet:
    """One split of a data set, with y up."""
    folder, layout = _find_layout(folder, request.task)
    shapes = layout.read(folder, request)
    if not len(shapes):
        raise InputError(f"{folder}: has no {request.split} shapes. Expected {layout.files}")
    turn, targets = TO_Y_UP[request.up or layout.up], shapes.targets
    if request.task == "normals" and targets is not None:
        targets = targets @ turn
    return replace(shapes, points=shapes.points @ turn, targets=targets)
