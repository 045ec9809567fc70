"""Which module reads and writes each extension, and what all of them have in common."""

import csv
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError, OutputError, RegpipeError
from regpipe.io.atomic import PathLike, atomic_path, check_destination
from regpipe.io.cloud import Cloud, Crs, finite_rows
from regpipe.io.guards import check_file
from regpipe.io.surface import check_faces


class Format(NamedTuple):
    """The module in this package that handles a format, and what the format can hold."""

    module: str
    faces: bool = False
    crs: bool = False
    gaps: bool = True  # rows without coordinates
    stations: float = 0

    def load(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


FORMATS = {
    ".ply": Format("ply", faces=True),
    ".pcd": Format("pcd", stations=1),
    **dict.fromkeys((".las", ".laz"), Format("las", crs=True, gaps=False)),
    ".e57": Format("e57", crs=True, stations=np.inf),
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".tsv", ".asc"), Format("text", gaps=False)),
    **dict.fromkeys((".bin", ".npy"), Format("arrays")),
    ".obj": Format("obj", faces=True),
    **dict.fromkeys((".stl", ".off"), Format("meshes", faces=True)),
}


def format_of(path: PathLike, error: type[RegpipeError]) -> Format:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        cause = f"the extension {suffix} is unknown" if suffix else "has no extension"
        raise error(f"{path}: {cause}; use one of {' '.join(FORMATS)}")
    return FORMATS[suffix]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong while reading into one line that starts with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    except MemoryError as error:
        raise InputError(f"{path}: does not fit in memory; thin it or split it") from error


@contextmanager
def _reader(path: PathLike) -> Iterator[ModuleType]:
    with naming(path):
        check_file(Path(path))
    module = format_of(path, InputError).load()
    with naming(path), np.errstate(all="ignore"):
        try:
            yield module
        except InputError:
            raise
        except _failures(module) as error:
            raise InputError(f"is cut off or damaged ({_first_line(error)})") from error


def _failures(module: ModuleType) -> tuple[type[Exception], ...]:
    """What numpy, the standard library and a format's library raise on data that does not fit."""
    common = (ValueError, TypeError, IndexError, OverflowError, EOFError, struct.error, csv.Error)
    return (*common, *getattr(module, "LIBRARY_ERRORS", ()))


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].partition(";")[0][:120]


def read_cloud(path: PathLike, fields: bool = True) -> Cloud:
    """Everything that a file holds. `fields=False` lets the reader skip the per-point fields."""
    with _reader(path) as module:
        cloud: Cloud = module.read(Path(path), fields)
        if not _has_finite_row(cloud.points):
            raise InputError("has no points" + " with finite coordinates" * bool(len(cloud.points)))
        if cloud.faces is not None:
            check_faces(cloud.faces, len(cloud.points))
    cloud.format = Path(path).suffix.lower()
    return cloud


def _has_finite_row(points: np.ndarray) -> bool:
    return bool(len(finite_rows(points[:1000])) or len(finite_rows(points)))


def read_points(path: PathLike) -> np.ndarray:
    """The finite points of a file (of a mesh, its vertices) as (N, 3) float64."""
    return finite_rows(read_cloud(path, fields=False).points)


def read_crs(path: PathLike) -> Crs | None:
    """A file's reference system, without reading its points."""
    with _reader(path) as module:
        return module.read_crs(Path(path)) if hasattr(module, "read_crs") else None


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that a cloud cannot or must not be written to."""
    kind = format_of(path, OutputError)
    check_destination(path, inputs)
    if kind.module == "e57":
        kind.load()  # its library is an extra on some machines


def write_cloud(path: PathLike, cloud: Cloud) -> list[str]:
    """Write atomically, in the format of the extension. Returns notes on what was left out."""
    kind = format_of(path, OutputError)
    if not _has_finite_row(cloud.points):
        raise OutputError(f"{path}: there are no points to write")
    lost = list(cloud.unread)
    if kind != FORMATS.get(cloud.format):
        lost += cloud.native_only
    if cloud.faces is not None and not kind.faces:
        lost.append("the faces")
    if cloud.crs is not None and not kind.crs:
        lost.append("the reference system")
    if len(cloud.stations) > max(kind.stations, 1):
        lost.append("the scanner positions")
        scan = np.repeat(np.arange(len(cloud.stations)), [s.size for s in cloud.stations])
        cloud = replace(cloud, fields={"scan_index": scan.astype(np.int32)} | cloud.fields)
    if not kind.gaps and not np.isfinite(cloud.points).all():
        keep = np.isfinite(cloud.points).all(axis=1)
        lost.append(f"{np.count_nonzero(~keep):,} points without coordinates")
        fields = {name: values[keep] for name, values in cloud.fields.items()}
        cloud = replace(cloud, points=cloud.points[keep], fields=fields)

    module = kind.load()
    with atomic_path(path) as temporary, np.errstate(all="ignore"):
        try:
            notes: list[str] = module.write(temporary, cloud)
        except OutputError as error:
            raise OutputError(f"{path}: {error}") from error
        except _failures(module) as error:
            raise OutputError(f"{path}: cannot be written ({_first_line(error)})") from error
    return [f"left out: {', '.join(lost)}"] * bool(lost) + notes


def write_points(path: PathLike, points: np.ndarray) -> None:
    """Write (N, 3) points in the format of the extension."""
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise OutputError(f"{path}: points need the shape (N, 3), not {points.shape}")
    write_cloud(path, Cloud(points))
