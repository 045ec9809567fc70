"""LAS and LAZ, through laspy."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import laspy
import lazrs
import numpy as np

from regpipe.errors import InputError
from regpipe.io import crs, las_header, records
from regpipe.io.cloud import Cloud, Crs, Fields, bounds
from regpipe.io.draft import Draft, Unforeseen
from regpipe.io.guards import check_count, undercounted
from regpipe.io.stream import CHUNK, Chunk, Stream

LIBRARY_ERRORS = (laspy.LaspyException, lazrs.LazrsError)

_LAZ_BATCH = 800_000  # points at a time: enough of LAZ's chunks to keep many cores busy
_LAZ_CHUNK = 50_000  # points that LAZ usually compresses together
_LAZ_SLACK = 16  # bytes at a chunk's end that its last point may not need
_EVLR_HEADER = 60  # bytes
_COARSEST_STEP = 1e-3
_MOST_STEPS = 4e9  # that 32-bit integers span, with room to round the offset


def stream(path: Path, fields: bool) -> Stream:
    with laspy.open(path, read_evlrs=False) as reader:
        _check_count(path, reader.header)
        reader.read_evlrs()
        header = reader.header
    layout, layers = header.point_format, laspy.DecompressionSelection
    names = [n for n in list(layout.dimension_names)[3:] if fields and n not in las_header.WAVES]
    wanted = layers.all() if fields else layers.XY_RETURNS_CHANNEL | layers.Z

    def chunks() -> Iterator[Chunk]:
        size = _LAZ_CHUNK  # A look at the first rows should be quick.
        with laspy.open(path, read_evlrs=False, decompression_selection=wanted) as reader:
            while batch := reader.read_points(size):
                for start in range(0, len(batch), CHUNK):
                    yield _split(batch[start : start + CHUNK], header, names)
                size = _LAZ_BATCH if header.are_points_compressed else 2 * CHUNK

    about = Cloud(
        np.empty((0, 3)),
        crs=crs.from_las(header),
        native=header,
        unread=["the waveforms"] * layout.has_waveform_packet,
        placeholders=frozenset(layout.standard_dimension_names),
        step=float(header.scales.min()),
        has_adjusted_time=bool(header.global_encoding.gps_time_type),
    )
    return Stream(about, header.point_count, chunks)


def _split(rows: laspy.ScaleAwarePointRecord, header: laspy.LasHeader, names: list[str]) -> Chunk:
    points = np.empty((len(rows), 3), order="F")
    for axis, name in enumerate("XYZ"):
        np.multiply(rows.array[name], header.scales[axis], out=points[:, axis])
        points[:, axis] += header.offsets[axis]
    return Chunk(points, {name: np.ascontiguousarray(rows[name]) for name in names})


def read_crs(path: Path) -> Crs | None:
    with laspy.open(path) as reader:
        return crs.from_las(reader.header)


def _check_count(path: Path, header: laspy.LasHeader) -> None:
    """Refuse a file that holds fewer or more points than its header says."""
    size, count, start = path.stat().st_size, header.point_count, header.offset_to_point_data
    evlrs = header.start_of_first_evlr if header.number_of_evlrs else 0
    if evlrs and size < evlrs + _EVLR_HEADER * header.number_of_evlrs:
        raise InputError("is cut off: the records after its points are missing")
    with path.open("rb") as file:
        if header.are_points_compressed:
            file.seek(start)
            _check_compressed_count(file, header)
            return
        end = min(
            p for p in (size, evlrs, header.start_of_waveform_data_packet_record) if p >= start
        )
        room = (end - start) // header.point_format.size
        check_count(count, room)
        file.seek(start + count * header.point_format.size)
        records.check_no_surplus(file, count, room - count)


def _check_compressed_count(file: IO[bytes], header: laspy.LasHeader) -> None:
    count = header.point_count
    try:
        description = header.vlrs.get("LasZipVlr")[0].record_data
        settings = lazrs.LazVlr(description)
        table = [chunk for chunk in lazrs.read_chunk_table(file, settings) if chunk[0]]
    except (lazrs.LazrsError, IndexError) as error:
        raise InputError("is cut off: the table at the end of a LAZ is missing") from error
    room = sum(points for points, _ in table)
    check_count(count, room)
    if count == room or table[-1][1] < settings.item_size():
        return
    # The table gives every chunk the full size, so only the last one's data tells its count.
    in_last = count - (room - table[-1][0])
    if in_last <= 0 or settings.uses_variable_size_chunks():
        raise undercounted(count)
    file.seek(sum(size for _, size in table[:-1]), os.SEEK_CUR)
    last = file.read(table[-1][1])
    if header.point_format.id >= 6:  # The count follows the chunk's first point.
        stated = int.from_bytes(last[settings.item_size() :][:4], "little")
        check_count(count, count - in_last + stated)
        if stated > in_last:
            raise undercounted(count, f"{count - in_last + stated:,}")
        return
    short, out = last[:-_LAZ_SLACK], bytearray(in_last * settings.item_size())
    try:
        lazrs.decompress_points_with_chunk_table(short, description, out, [(in_last, len(short))])
    except lazrs.LazrsError:
        return  # The counted points need all the bytes.
    raise undercounted(count)


def write_stream(path: Path, draft: Draft) -> list[str]:
    cloud = draft.about
    if cloud.step is None:  # The step then depends on the whole cloud's size.
        draft.survey()
    notes: list[str] = []
    columns: Iterable[Fields]
    if las_header.can_keep(cloud):
        header = las_header.kept(cloud, draft.outline.fields)
        columns = (records.with_axes(*chunk) for chunk in draft.stream.chunks())
    else:
        header = las_header.new(cloud, draft.outline)
        columns = draft.converted(lambda chunk: las_header.columns(chunk, header, []))
    header.generating_software = "regpipe"
    crs.put_in_las(header, cloud.crs)
    header.offsets, header.scales = _fitting_grid(draft.outline.points, cloud.step, notes)

    is_laz = path.suffix.lower() == ".laz"
    with laspy.open(path, "w", header=header, do_compress=is_laz, encoding_errors="ignore") as out:
        for batch in _batches(columns, header, _LAZ_BATCH if is_laz else 1):
            out.write_points(laspy.PackedPointRecord(batch, header.point_format))
        if header.evlrs:
            out.write_evlrs(header.evlrs)
    if not las_header.can_keep(cloud):
        las_header.columns(draft.outline, header, notes)
    return notes


def _batches(columns: Iterable[Fields], header: laspy.LasHeader, size: int) -> Iterator[np.ndarray]:
    """Point records, at least `size` at a time until the last."""
    waiting: list[np.ndarray] = []
    standard = set(header.point_format.standard_dimension_names)
    for fields in columns:
        rows = laspy.ScaleAwarePointRecord.zeros(len(fields["x"]), header=header)
        for name, offset, scale in zip("xyz", header.offsets, header.scales, strict=True):
            steps = np.rint((fields.pop(name) - offset) / scale)
            if np.abs(steps).max() > np.iinfo(np.int32).max:
                raise Unforeseen
            rows.array[name.upper()] = steps
        for name, values in fields.items():
            if name not in standard or values.any():
                rows[name] = values
        waiting.append(rows.array.view(np.uint8))  # Bytes are joined faster than records.
        if sum(map(len, waiting)) >= size * header.point_format.size:
            yield np.concatenate(waiting).view(rows.array.dtype)
            waiting = []
    if waiting:
        yield np.concatenate(waiting).view(header.point_format.dtype())


def _fitting_grid(
    points: np.ndarray, source_step: float | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and scales: 1 mm at the coarsest, unless 32-bit integers cannot span the cloud."""
    low, high = bounds(points)
    size = float((high - low).max()) or 1.0
    step = min(_COARSEST_STEP, source_step or 10 ** (np.floor(np.log10(size)) - 6))
    while size / step > _MOST_STEPS:
        step *= 10
    if step > 1.5 * _COARSEST_STEP:
        notes.append(f"coordinates are rounded to {step:g}: LAS cannot span the cloud more finely")
    round_to = step * 10**6
    return np.rint((low + high) / 2 / round_to) * round_to, np.full(3, step)
