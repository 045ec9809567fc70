"""Which module reads and writes each extension, and what all of them have in common."""

import csv
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError, OutputError, RegpipeError
from regpipe.io.archive import ONLY_A_TARGET, Archive, is_map
from regpipe.io.atomic import PathLike, atomic_path, check_destination
from regpipe.io.cloud import Cloud, Crs, finite_rows
from regpipe.io.columns import Table
from regpipe.io.draft import Draft, Unforeseen
from regpipe.io.guards import check_count, check_file
from regpipe.io.progress import watched
from regpipe.io.stations import StationPath
from regpipe.io.stream import Chunk, Stream, by_station
from regpipe.io.surface import check_faces

_TOO_LARGE = "does not fit in memory; thin it or split it"


class Format(NamedTuple):
    """The module in this package that handles a format, and what the format can hold."""

    module: str
    faces: bool = False
    crs: bool = False
    gaps: bool = True  # rows without coordinates
    stations: float = 0
    is_written: bool = True

    def load(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module}")


FORMATS = {
    ".ply": Format("ply", faces=True),
    ".pcd": Format("pcd", stations=1),
    **dict.fromkeys((".las", ".laz"), Format("las", crs=True, gaps=False)),
    ".e57": Format("e57", crs=True, stations=np.inf),
    ".ptx": Format("ptx", is_written=False),
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".tsv", ".asc"), Format("text", gaps=False)),
    **dict.fromkeys((".bin", ".npy"), Format("arrays")),
    ".obj": Format("obj", faces=True),
    **dict.fromkeys((".stl", ".off"), Format("meshes", faces=True)),
}


def format_of(path: PathLike, error: type[RegpipeError]) -> Format:
    suffix = Path(path).suffix.lower()
    if is_map(path):
        raise error(f"{path}: {ONLY_A_TARGET}")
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
        raise InputError(f"{path}: {_TOO_LARGE}") from error


def _reader(path: PathLike) -> ModuleType:
    with naming(path):
        check_file(Path(path))
    return format_of(path, InputError).load()


@contextmanager
def _reading(path: PathLike, module: ModuleType) -> Iterator[None]:
    with naming(path), np.errstate(all="ignore"):
        try:
            yield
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


def _read_whole(path: PathLike, module: ModuleType, fields: bool) -> Cloud:
    with _reading(path, module):
        options = {"columns": path.columns} if isinstance(path, Table) else {}
        cloud: Cloud = module.read(Path(path), fields, **options)
        _check(cloud, len(cloud.points), _has_finite_row(cloud.points))
    cloud.format = Path(path).suffix.lower()
    return cloud


def _check(cloud: Cloud, size: int, has_finite_row: bool) -> None:
    if not has_finite_row:
        raise InputError("has no points" + " with finite coordinates" * bool(size))
    if cloud.faces is not None:
        check_faces(cloud.faces, size)


def open_stream(path: PathLike, fields: bool = True) -> Stream:
    """A file's rows, a chunk at a time. A format that cannot stream is read whole first."""
    module = _reader(path)
    if not hasattr(module, "stream"):
        return Stream.of(_read_whole(path, module, fields))
    with _reading(path, module):
        only = {"only": path.number} if isinstance(path, StationPath) else {}
        stream: Stream = module.stream(Path(path), fields, **only)
        _check(stream.about, stream.size, bool(stream.size))
    stream.about.format = Path(path).suffix.lower()

    def chunks() -> Iterator[Chunk]:
        remaining, seen, has_finite_row = stream.chunks(), 0, False
        while True:
            with _reading(path, module):  # Not around the yield: the caller's errors are its own.
                if (chunk := next(remaining, None)) is None:
                    check_count(stream.size, seen)
                    _check(stream.about, stream.size, has_finite_row)
                    return
            seen += len(chunk.points)
            has_finite_row = has_finite_row or _has_finite_row(chunk.points)
            yield chunk

    return stream._replace(chunks=lambda: watched(chunks(), Path(path).name, stream.size))


def read_cloud(path: PathLike, fields: bool = True, most: int | None = None) -> Cloud:
    """Everything that a file holds. `fields=False` lets the reader skip the per-point fields.

    A larger cloud is thinned evenly to `most` rows, the same ones with and without fields.
    """
    module = _reader(path)
    if hasattr(module, "stream"):
        stream = open_stream(path, fields)
    else:
        cloud = _read_whole(path, module, fields)
        if most is None or len(cloud.points) <= most:
            return cloud
        stream = Stream.of(cloud)
    try:
        return (stream if most is None else stream.thinned(most)).collect()
    except MemoryError as error:
        raise InputError(f"{path}: {_TOO_LARGE}") from error


def _has_finite_row(points: np.ndarray) -> bool:
    return bool(len(finite_rows(points[:1000])) or len(finite_rows(points)))


def read_points(path: PathLike) -> np.ndarray:
    """The finite points of a file (of a mesh, its vertices) as (N, 3) float64."""
    return finite_rows(read_cloud(path, fields=False).points)


def open_archive(path: PathLike) -> Archive:
    with naming(path):
        check_file(Path(path))
    return Archive(path)


def read_crs(path: PathLike) -> Crs | None:
    """A file's reference system, without reading its points."""
    if is_map(path):
        return Crs(wkt) if (wkt := open_archive(path).about["wkt"]) else None
    module = _reader(path)
    with _reading(path, module):
        return module.read_crs(Path(path)) if hasattr(module, "read_crs") else None


def _writable_format(path: PathLike) -> Format:
    kind = format_of(path, OutputError)
    if not kind.is_written:
        raise OutputError(f"{path}: this format is only read; .e57 also keeps each station")
    return kind


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that a cloud cannot or must not be written to."""
    kind = _writable_format(path)
    check_destination(path, inputs)
    if kind.module == "e57":
        kind.load()  # its library is an extra on some machines


def write_cloud(path: PathLike, cloud: Cloud) -> list[str]:
    """Write atomically, in the format of the extension. Returns notes on what was left out."""
    if not _has_finite_row(cloud.points):
        raise OutputError(f"{path}: there are no points to write")
    return write_stream(path, Stream.of(cloud))


def write_stream(path: PathLike, stream: Stream) -> list[str]:
    """`write_cloud`, for rows that need not fit in memory if the format can stream."""
    kind, cloud = _writable_format(path), stream.about
    lost = list(cloud.unread)
    if kind != FORMATS.get(cloud.format):
        lost += cloud.native_only
    if cloud.faces is not None and not kind.faces:
        lost.append("the faces")
    if cloud.crs is not None and not kind.crs:
        lost.append("the reference system")
    if len(cloud.stations) > max(kind.stations, 1):
        lost.append("the scanner positions")
        stream = _with_station_numbers(stream)
    gaps = [0]
    if not kind.gaps:
        stream = _without_gaps(stream, gaps)

    module = kind.load()
    with atomic_path(path) as temporary, np.errstate(all="ignore"):
        try:
            notes = _write(module, temporary, stream)
        except OutputError as error:
            raise OutputError(f"{path}: {error}") from error
        except InputError:
            raise
        except _failures(module) as error:
            raise OutputError(f"{path}: cannot be written ({_first_line(error)})") from error
    lost += [f"{gaps[0]:,} points without coordinates"] * bool(gaps[0])
    return [f"left out: {', '.join(lost)}"] * bool(lost) + notes


def _write(module: ModuleType, path: Path, stream: Stream) -> list[str]:
    if not hasattr(module, "write_stream"):
        return module.write(path, stream.collect())
    draft = Draft(stream)
    if path.is_file():  # What went into a pipe cannot be taken back.
        with suppress(Unforeseen):
            return module.write_stream(path, draft)
    try:
        return module.write_stream(path, draft.survey())
    except Unforeseen as error:
        raise OutputError("its source changed while it was being read") from error


def _with_station_numbers(stream: Stream) -> Stream:
    def chunks() -> Iterator[Chunk]:
        sizes = [station.size for station in stream.about.stations]
        for number, (points, fields) in by_station(stream.chunks(), sizes):
            yield Chunk(points, {"scan_index": np.full(len(points), number, np.int32)} | fields)

    return stream._replace(chunks=chunks)


def _without_gaps(stream: Stream, gaps: list[int]) -> Stream:
    """`gaps` gets the number of rows left out. The stream's size is then an upper limit."""

    def chunks() -> Iterator[Chunk]:
        gaps[0] = 0
        for chunk in stream.chunks():
            if not np.isfinite(chunk.points).all():
                keep = np.isfinite(chunk.points).all(axis=1)
                gaps[0] += int(np.count_nonzero(~keep))
                chunk = chunk.rows(keep)
            if len(chunk.points):
                yield chunk

    return stream._replace(chunks=chunks)


def write_points(path: PathLike, points: np.ndarray) -> None:
    """Write (N, 3) points in the format of the extension."""
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise OutputError(f"{path}: points need the shape (N, 3), not {points.shape}")
    write_cloud(path, Cloud(points))
