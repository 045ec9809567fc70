"""Writing a file again with its points moved."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.transforms import nearest_rigid, transform_points
from regpipe.io import stretch
from regpipe.io.atomic import PathLike, atomic_path
from regpipe.io.cloud import Fields, Station, bounds, finite_rows
from regpipe.io.degrees import check_not_degrees
from regpipe.io.directions import moved_fields
from regpipe.io.draft import Draft
from regpipe.io.fields import find
from regpipe.io.formats import check_output, naming, open_stream, read_crs, write_stream
from regpipe.io.stream import Chunk, Stream

_SAME_SITE = 100.0  # metres or feet: more than a GPS is off, less than map grids are apart
_SAMPLE = 5000  # points that show whether a cloud is in degrees
_SHRINKS = 0.5  # the scale below which a source's step is too coarse for the moved points


def write_moved(
    source_path: PathLike,
    matrix: np.ndarray,
    out_path: PathLike,
    target_path: PathLike | None = None,
    add_fields: Callable[[np.ndarray], Fields] | None = None,
    fields: Fields | None = None,
) -> list[str]:
    """Write the source, moved by `matrix`, with its fields and the target's reference system.

    `add_fields` gives further fields for a chunk of moved points, some of which may be NaN. It
    may be asked for a chunk more than once. `fields` are further ones that are known already,
    with a value for each row of the source. Returns notes on what the output could not hold.
    """
    check_output(out_path, [source_path] if target_path is None else [source_path, target_path])
    matrix = np.asarray(matrix, np.float64)
    target_crs = None if target_path is None else read_crs(target_path)
    source = refusing_degrees(open_stream(source_path), source_path)
    if source.about.format == Path(out_path).suffix.lower() == ".obj" and not (
        add_fields or fields
    ):
        source.collect()
        return _copy_obj(Path(source_path), matrix, Path(out_path))

    notes = []
    if target_crs is not None:
        source.about.crs = target_crs
    elif source.about.crs is not None and abs(stretch.mean_scale(matrix) - 1) > stretch.TOLERANCE:
        source.about.crs = None
        notes.append("the source's reference system is left out, since the points were scaled")
    elif source.about.crs is not None and not _stays_on_site(source, matrix):
        source.about.crs = None
        notes.append("the source's reference system is left out, since the points moved out of it")
    stream = moved(source, matrix)
    if add_fields:
        stream = stream.mapped(lambda c: Chunk(c.points, c.fields | add_fields(c.points)))
    if fields:
        stream, renamed = _with_fields(stream, fields, source_path)
        notes += [f"the source's own {old} is kept as {new}" for old, new in renamed.items()]
    return write_stream(out_path, stream) + notes


def _with_fields(stream: Stream, fields: Fields, path: PathLike) -> tuple[Stream, dict[str, str]]:
    """And the new names of the stream's own fields that were in the way."""
    if any(len(values) != stream.size for values in fields.values()):
        raise InputError(f"{path}: has {stream.size:,} rows, and the fields to add do not")
    own, renamed = next(stream.chunks()).fields, {}
    for name in (found for added in fields for found in find(own, added)):
        free = (f"{name}_{number}" for number in count(1))
        renamed[name] = next(new for new in free if not find(own, new))

    def chunks() -> Iterator[Chunk]:
        start = 0
        for points, given in stream.chunks():
            added = {name: values[start : start + len(points)] for name, values in fields.items()}
            yield Chunk(points, {renamed.get(n, n): v for n, v in given.items()} | added)
            start += len(points)

    return stream._replace(chunks=chunks), renamed


def refusing_degrees(source: Stream, path: PathLike) -> Stream:
    """The same rows, and an error after the last if they are longitudes and latitudes."""
    crs = source.about.crs

    def chunks() -> Iterator[Chunk]:
        samples = [np.empty((0, 3))]
        for chunk in source.chunks():
            samples.append(chunk.points[:: source.size // _SAMPLE + 1].copy())
            yield chunk
        with naming(path):
            check_not_degrees(np.concatenate(samples), crs)

    return source._replace(chunks=chunks)


def _stays_on_site(source: Stream, matrix: np.ndarray) -> bool:
    def stays(draft: Draft) -> bool:
        low, high = bounds(finite_rows(draft.outline.points))
        centre = (low + high) / 2
        shift = np.linalg.norm(transform_points(matrix, centre) - centre)
        return bool(shift <= max(_SAME_SITE, float(np.linalg.norm(high - low))))

    draft = Draft(source.mapped(lambda chunk: Chunk(chunk.points, {})))
    return stays(draft) or stays(draft.survey())  # Most moves are too small to need every point.


def moved(stream: Stream, matrix: np.ndarray) -> Stream:
    """The cloud after a matrix, which may scale, with its directions and stations."""

    def move(chunk: Chunk) -> Chunk:
        with np.errstate(invalid="ignore"):
            columns = matrix[:3, :3] @ chunk.points.T  # Writers take a column at a time.
            columns += matrix[:3, 3:]
            return Chunk(columns.T, moved_fields(chunk.fields, matrix))

    def posed(station: Station) -> Station:
        return station._replace(pose=nearest_rigid(matrix @ station.pose))

    about = stream.about
    about = replace(
        about,
        stations=list(map(posed, about.stations)),
        native=about.native.moved(matrix) if hasattr(about.native, "moved") else about.native,
        step=about.step if stretch.stretches(matrix).min() > _SHRINKS else None,
        is_moved=True,
    )
    return stream.mapped(move)._replace(about=about)


def _copy_obj(source: Path, matrix: np.ndarray, out: Path) -> list[str]:
    from regpipe.io.obj import copy_moved

    with atomic_path(out) as temporary:
        materials = copy_moved(source, matrix, temporary)
    missing = [name.strip() for name in materials if not (out.parent / name.strip()).exists()]
    return [f"copy {name} and its textures beside the output" for name in missing]
