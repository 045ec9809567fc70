"""ShapeNetPart: the release with `points` and `points_label` folders, and the `_normal` one."""

import json
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.shapes.data.request import Request, read_lines, read_table
from regpipe.shapes.data.shape_set import Shape, ShapeSet, sampled, stack

# Each class's folder and number of parts. The `_normal` release numbers all 50 in this order.
_CLASSES = {
    "Airplane": ("02691156", 4),
    "Bag": ("02773838", 2),
    "Cap": ("02954340", 2),
    "Car": ("02958343", 4),
    "Chair": ("03001627", 4),
    "Earphone": ("03261776", 3),
    "Guitar": ("03467517", 3),
    "Knife": ("03624134", 2),
    "Lamp": ("03636649", 4),
    "Laptop": ("03642806", 2),
    "Motorbike": ("03790512", 6),
    "Mug": ("03797390", 2),
    "Pistol": ("03948459", 3),
    "Rocket": ("04099429", 3),
    "Skateboard": ("04225987", 3),
    "Table": ("04379243", 3),
}


def is_shapenet(folder: Path) -> bool:
    return (folder / "synsetoffset2category.txt").is_file()


def _listed(folder: Path, split: str) -> list[tuple[str, str]]:
    """Each shape's class folder and name. As in the papers, `val` counts as training."""
    entries = []
    for name in ("train", "val") if split == "train" else ("test",):
        path = folder / "train_test_split" / f"shuffled_{name}_file_list.json"
        if name != "val" or path.exists():
            text = "".join(read_lines(path))
            try:
                entries += [entry.split("/")[-2:] for entry in json.loads(text)]
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{path}: is not a JSON list of shapes") from error
    return [(entry[0], entry[-1]) for entry in entries]


def _read_shape(folder: Path, name: str, kind: str, request: Request) -> Shape:
    (synset, count), normals = _CLASSES[kind], None
    if (folder / synset / "points").is_dir():
        path = folder / synset / "points" / f"{name}.pts"
        if request.task == "normals":
            raise InputError(f"{folder}: this release has no normals; its `_normal` one does")
        points = read_table(path, 3)
        parts = read_table(folder / synset / "points_label" / f"{name}.seg", 1)[:, 0] - 1
    else:
        path = folder / synset / f"{name}.txt"
        table = read_table(path, 7)
        first = sum(size for other, size in _CLASSES.values() if other < synset)
        points, normals, parts = table[:, :3], table[:, 3:6], table[:, 6] - first
    if len(parts) != len(points) or not np.isin(parts, range(count)).all():
        raise InputError(f"{path}: needs one of {kind}'s {count} parts for each point")
    targets = {"classifier": None, "segmenter": parts.astype(np.int64), "normals": normals}
    return sampled(path, Shape(0, points, targets[request.task]), request.points)


def read_shapenet(folder: Path, request: Request) -> ShapeSet:
    classes = request.choose(list(_CLASSES))
    labels = {_CLASSES[kind][0]: label for label, kind in enumerate(classes)}
    shapes = [
        _read_shape(folder, name, classes[labels[synset]], request)._replace(label=labels[synset])
        for synset, name in request.reading(_listed(folder, request.split))
        if synset in labels
    ]
    parts = [_CLASSES[kind][1] for kind in classes if request.task == "segmenter"]
    return stack(shapes, classes, parts)
