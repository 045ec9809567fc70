"""Leica's PTX: for each station a header with its pose, then a line for each cell of its grid."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import fields as named
from regpipe.io import records
from regpipe.io.cloud import Cloud, Station
from regpipe.io.decoding import open_text
from regpipe.io.directions import moved_fields
from regpipe.io.guards import check_count, check_last_line
from regpipe.io.stream import CHUNK, Chunk, Stream

_HEADER_WIDTHS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_FIELDS = ("intensity", *named.COLOURS, *named.NORMALS)
_ROW_WIDTHS = (3, 4, 7, 10)
_REMEMBERED = 64  # files


class _Scan(NamedTuple):
    station: Station
    rows: int  # of its grid, which is stored a column at a time
    width: int  # numbers on a line


@lru_cache(_REMEMBERED)
def _layout(path: Path, version: tuple[int, ...]) -> list[_Scan]:
    """It takes a pass over the file, which each of its stations would repeat."""
    check_last_line(path)
    scans = []
    with open_text(path) as file:
        lines = filterfalse(str.isspace, file)
        while header := list(islice(lines, len(_HEADER_WIDTHS))):
            station, rows = _station(header)
            check_count(station.size, path.stat().st_size // 6)
            cells = islice(lines, station.size)
            width = len(next(cells, "").split())
            check_count(station.size, bool(width) + sum(1 for _ in cells))
            if station.size and width not in _ROW_WIDTHS:
                raise InputError(f"is cut off or damaged: a point's line has {width} values")
            scans.append(_Scan(station, rows, width))
    return scans


def stream(path: Path, fields: bool, only: int | None = None) -> Stream:
    """Every station, or `only` the one of that number."""
    state = path.stat()
    scans = _layout(path, (state.st_dev, state.st_ino, state.st_size, state.st_ctime_ns))
    skipped = sum(len(_HEADER_WIDTHS) + scan.station.size for scan in scans[: only or 0])
    scans = scans if only is None else [scans[only]]
    names = _FIELDS[: max(max((scan.width for scan in scans), default=0) - 3, 0)]

    def chunks() -> Iterator[Chunk]:
        with open_text(path) as file:
            lines = islice(filterfalse(str.isspace, file), skipped, None)
            for scan in scans:
                list(islice(lines, len(_HEADER_WIDTHS)))
                for start in range(0, scan.station.size, CHUNK):
                    table = records.parse_lines(
                        islice(lines, min(CHUNK, scan.station.size - start))
                    )
                    yield _chunk(table, start, scan, names if fields else None)

    about = Cloud(np.empty((0, 3)), stations=[scan.station for scan in scans])
    return Stream(about, sum(scan.station.size for scan in scans), chunks)


def _station(header: list[str]) -> tuple[Station, int]:
    cells = [line.split() for line in header]
    if [len(row) for row in cells] != _HEADER_WIDTHS:
        raise InputError("is cut off, or not a PTX file: a station's ten header lines do not fit")
    columns, rows = int(cells[0][0]), int(cells[1][0])
    # The scanner's own position and axes come first, but only the matrix moves the points.
    return Station("", columns * rows, np.array(cells[6:], float).T), rows


def _chunk(table: np.ndarray, start: int, scan: _Scan, names: tuple[str, ...] | None) -> Chunk:
    points = transform_points(scan.station.pose, table[:, :3])
    points[~table[:, :3].any(axis=1)] = np.nan  # no echo
    if names is None:
        return Chunk(points, {})
    table = np.pad(table[:, 3:], [(0, 0), (0, len(names) + 3 - table.shape[1])])
    fields = {
        name: records.narrow(values, np.dtype("u1" if name in named.COLOURS else "f4"))
        for name, values in zip(names, table.T, strict=True)
    }
    cell = np.arange(start, start + len(table), dtype=np.int32)
    fields["columnIndex"], fields["rowIndex"] = np.divmod(cell, scan.rows)
    return Chunk(points, moved_fields(fields, scan.station.pose))
