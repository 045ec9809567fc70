"""modelnet40_normal_resampled: a text file of points and normals for each shape."""

from pathlib import Path

from regpipe.shapes.data.request import Request, read_lines, read_table
from regpipe.shapes.data.shape_set import Shape, ShapeSet, sampled, stack


def _lists(folder: Path) -> list[str]:
    return [s for s in ("modelnet40", "modelnet10") if (folder / f"{s}_shape_names.txt").is_file()]


def is_resampled(folder: Path) -> bool:
    return bool(_lists(folder))


def read_resampled(folder: Path, request: Request) -> ShapeSet:
    """ModelNet40's shapes, or ModelNet10's if only those are listed."""
    prefix = _lists(folder)[0]
    classes = request.choose(read_lines(folder / f"{prefix}_shape_names.txt"))
    shapes = []
    for name in request.reading(read_lines(folder / f"{prefix}_{request.split}.txt")):
        if (kind := name.rpartition("_")[0]) in classes:
            path = folder / kind / f"{name}.txt"
            table = read_table(path, 6, ",", 2 * request.points)
            normals = table[:, 3:] if request.task == "normals" else None
            shape = Shape(classes.index(kind), table[:, :3], normals)
            shapes.append(sampled(path, shape, request.points, ordered=True))
    return stack(shapes, classes)
