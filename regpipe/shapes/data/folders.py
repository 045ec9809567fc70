"""A folder of clouds or meshes for each class: ModelNet's OFF release, and users' own data."""

from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.io import read_cloud
from regpipe.io.fields import NORMALS, find
from regpipe.io.formats import FORMATS
from regpipe.io.surface import sample_surface
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.shape_set import Shape, ShapeSet, fair_sample, sampled, stack

_TEST_EVERY = 5
_MOST_PARTS = 1000


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without those that archivers and file browsers leave."""
    return sorted(path for path in folder.glob("*") if not path.name.startswith((".", "__")))


def _clouds(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in FORMATS and path.is_file()]


def _files(folder: Path) -> dict[str, dict[str, list[Path]]]:
    """Each class's files by split."""
    splits, found = ("train", "test"), {}
    if any((folder / split).is_dir() for split in splits):
        for name in sorted({path.name for split in splits for path in visible(folder / split)}):
            found[name] = {split: _clouds(folder / split / name) for split in splits}
    else:
        for path in visible(folder):
            found[path.name] = {split: _clouds(path / split) for split in splits}
            if not any(found[path.name].values()):
                train = _clouds(path)
                test = train[1::_TEST_EVERY]
                del train[1::_TEST_EVERY]
                found[path.name] = {"train": train, "test": test}
    return {name: files for name, files in found.items() if any(files.values())}


def is_folders(folder: Path) -> bool:
    return bool(_files(folder))


def is_modelnet_off(folder: Path) -> bool:
    return any(any(path.glob(f"t*/{path.name}_[0-9]*.off")) for path in visible(folder))


def _read_shape(path: Path, label: int, request: Request) -> Shape:
    cloud, targets = read_cloud(path, fields=request.task != "classifier"), None
    if request.task == "normals":
        if not (names := find(cloud.fields, *NORMALS)):
            raise InputError(f"{path}: has no normals (the fields nx, ny and nz)")
        targets = np.column_stack([cloud.fields[name] for name in names])
        cloud.points[~(np.linalg.norm(targets, axis=1) > 0)] = np.nan
    elif request.task == "segmenter":
        names = find(cloud.fields, "label") or find(cloud.fields, "classification")
        if not names or not np.isin(cloud.fields[names[0]], range(_MOST_PARTS)).all():
            raise InputError(f"{path}: needs a field 'label' that numbers each point's part from 0")
        targets = cloud.fields[names[0]].astype(np.int64)
    elif cloud.faces is not None:
        cloud.points = sample_surface(cloud.points, cloud.faces)
    kept = fair_sample(cloud.points, request.points, path)
    shape = Shape(label, cloud.points[kept], None if targets is None else targets[kept])
    return sampled(path, shape, request.points, ordered=True)


def read_folders(folder: Path, request: Request) -> ShapeSet:
    files = _files(folder)
    classes = request.choose(list(files))
    listed = [(path, n) for n, name in enumerate(classes) for path in files[name][request.split]]
    shapes = [_read_shape(path, label, request) for path, label in request.reading(listed)]
    parts = [1] * len(classes) if request.task == "segmenter" else []
    for label, _, targets in shapes:
        if parts and targets is not None:
            parts[label] = max(parts[label], int(targets.max()) + 1)
    return stack(shapes, classes, parts)
