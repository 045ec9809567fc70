"""ModelNet40's and ScanObjectNN's HDF5 releases."""

from collections.abc import Sequence
from pathlib import Path

from regpipe.dependencies import needs_extra
from regpipe.errors import InputError
from regpipe.io.formats import naming
from regpipe.shapes.data.request import Request, read_lines
from regpipe.shapes.data.shape_set import Shape, ShapeSet, sampled, stack

_SCANOBJECTNN_CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
_VARIANTS = ("_augmentedrot_scale75", "")  # PB_T50_RS, which papers report, and the plain objects


def _read_file(path: Path, request: Request, class_count: int) -> list[Shape]:
    with needs_extra("train"):
        import h5py

    with naming(path), h5py.File(path, "r") as file:
        for name in ("data", "label", *["normal"] * (request.task == "normals")):
            if name not in file:
                raise InputError(f"has no '{name}' array")
        points, labels = file["data"][:], file["label"][:].ravel()
        normals = file["normal"][:] if request.task == "normals" else [None] * len(points)
        if points.ndim != 3 or points.shape[2] != 3 or len(labels) != len(points):
            raise InputError("needs 'data' of the shape (shapes, points, 3) and a 'label' each")
        if not ((labels >= 0) & (labels < class_count)).all():
            raise InputError(f"has labels beyond the {class_count} classes")
    return list(map(Shape, labels.astype(int), points, normals, strict=True))


def _read(files: list[Path], names: Sequence[str], request: Request) -> ShapeSet:
    classes = request.choose(names)
    shapes = [
        sampled(path, shape, request.points, ordered=True)._replace(label=classes.index(name))
        for path in files
        for shape in _read_file(path, request, len(names))
        if (name := names[shape.label]) in classes
    ]
    return stack(shapes, classes)


def is_modelnet(folder: Path) -> bool:
    return any(folder.glob("ply_data_*.h5"))


def read_modelnet(folder: Path, request: Request) -> ShapeSet:
    files = sorted(folder.glob(f"ply_data_{request.split}*.h5"))
    return _read(files, read_lines(folder / "shape_names.txt"), request)


def _variants(folder: Path) -> list[str]:
    return [name for name in _VARIANTS if any(folder.glob(f"t*_objectdataset{name}.h5"))]


def _main_split(folder: Path) -> Path:
    return folder / "main_split" if (folder / "main_split").is_dir() else folder


def is_scanobjectnn(folder: Path) -> bool:
    return bool(_variants(_main_split(folder)))


def read_scanobjectnn(folder: Path, request: Request) -> ShapeSet:
    folder, split = _main_split(folder), "training" if request.split == "train" else "test"
    path = folder / f"{split}_objectdataset{_variants(folder)[0]}.h5"
    return _read([path], _SCANOBJECTNN_CLASSES, request)
