"""Tables of a known number of records, as bytes or as lines of text."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Cloud, Fields
from regpipe.io.fields import AXES, find, is_whole
from regpipe.io.guards import bytes_left, check_count
from regpipe.io.plain_rows import parse_plain

CHUNK = 2**15  # records at a time: they stay in the cache, and memory holds no second copy


def open_text(path: Path, mode: str = "r") -> IO[str]:
    """Text as UTF-8. Other bytes, in a comment or a label, pass through unchanged."""
    encoding, newline = ("utf-8-sig", None) if mode == "r" else ("utf-8", "")
    return path.open(mode, encoding=encoding, errors="surrogateescape", newline=newline)


def filled_lines(stream: Iterable[bytes]) -> Iterator[bytes]:
    return filterfalse(bytes.isspace, stream)


def parse_lines(lines: Iterable[Any], dtype: Any = float, **options: Any) -> np.ndarray:
    """`numpy.loadtxt`, with a row a line even when there is one line or none."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return np.loadtxt(lines, dtype, ndmin=1 if np.dtype(dtype).names else 2, **options)
        except ValueError as error:  # numpy's row numbers are not the file's
            word = re.search(r"convert string (.*) to", str(error))
            cause = f"{word[1]} is no number" if word else "a line has too few or too many values"
            raise InputError(f"is cut off or damaged: {cause}") from error


def parse_records(
    lines: list[Any], dtype: np.dtype, delimiter: str | None = None, quotechar: str | None = None
) -> np.ndarray:
    """A record a line: by Arrow where the lines are plain enough, and else by numpy."""
    if (rows := parse_plain(lines, dtype, delimiter)) is not None:
        return rows
    return parse_lines(lines, dtype, delimiter=delimiter, comments=None, quotechar=quotechar)


def find_axes(dtype: np.dtype) -> list[str]:
    axes = find(dtype.names or (), *AXES)
    if not axes:
        raise InputError(f"has no x, y and z, only: {', '.join(dtype.names or ['nothing'])}")
    return axes


def gather(chunks: Iterable[np.ndarray], dtype: np.dtype, count: int, fields: bool) -> Cloud:
    """Split chunks of records into float64 points and, if wanted, the other fields."""
    axes = find_axes(dtype)
    others = [name for name in dtype.names or () if fields and name not in axes]
    columns = {name: np.empty(count, dtype[name].newbyteorder("=")) for name in others}
    points, start = np.empty((count, 3)), 0
    for chunk in chunks:
        rows = slice(start, start + len(chunk))
        for axis, name in enumerate(axes):
            points[rows, axis] = chunk[name]
        for name, values in columns.items():
            values[rows] = chunk[name]
        start = rows.stop
    check_count(count, start)
    return Cloud(points, columns)


def read_binary(stream: IO[bytes], dtype: np.dtype, count: int, fields: bool) -> Cloud:
    find_axes(dtype)
    check_count(count, bytes_left(stream) // dtype.itemsize)
    chunks = (np.frombuffer(stream.read(size * dtype.itemsize), dtype) for size in _sizes(count))
    return gather(chunks, dtype, count, fields)


def read_ascii(stream: IO[bytes], dtype: np.dtype, count: int, fields: bool) -> Cloud:
    """Numbers are parsed as doubles whatever the header says, since the digits are there."""
    axes, names = find_axes(dtype), dtype.names or ()
    check_count(count, (bytes_left(stream) + 1) // (2 * len(names)))

    def parsed_as(name: str) -> Any:
        if name in axes:
            return float
        if not fields:
            return "S1"  # counted, not parsed
        return dtype[name].base if dtype[name].base.itemsize == 8 else float

    parsed = np.dtype([(name, parsed_as(name), dtype[name].shape) for name in names])
    lines = filled_lines(stream)
    chunks = (parse_records(list(islice(lines, size)), parsed) for size in _sizes(count))
    cloud = gather(chunks, parsed, count, fields)
    cloud.fields = {name: narrow(values, dtype[name].base) for name, values in cloud.fields.items()}
    return cloud


def narrow(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Numbers parsed from text, in their declared type if that loses none of their digits."""
    if not values.size:
        fits = True
    elif dtype.kind == "f":
        fits = not (np.abs(values) > 2**16).any()  # times and counters need more than 7 digits
    else:
        fits = is_whole(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype) if fits else values


def leftovers(stream: IO[bytes]) -> list[str]:
    """The entry, if any, for `Cloud.unread`: real files have records past their header's count."""
    has_more = bool(stream.read(2**12).strip(b"\0\x1a \t\r\n"))
    return ["the data past the count in the source's header"] * has_more


def with_axes(points: np.ndarray, fields: Fields) -> Fields:
    return dict(zip(AXES, points.T, strict=True)) | fields


def write_binary(stream: IO[bytes], columns: Fields) -> None:
    """Interleave the columns as little-endian records."""
    dtype = [(name, c.dtype.newbyteorder("<"), c.shape[1:]) for name, c in columns.items()]
    count = len(next(iter(columns.values())))
    for index, size in enumerate(_sizes(count)):
        chunk = np.empty(size, dtype)
        for name, values in columns.items():
            chunk[name] = values[index * CHUNK :][:size]
        stream.write(chunk.tobytes())


def write_lines(
    stream: IO[str], columns: Sequence[np.ndarray], delimiter: str = " ", keyword: str = ""
) -> None:
    """A line a row, each number with the fewest digits that give it back exactly."""
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    for start in range(0, len(columns[0]), CHUNK):
        parts = [values[start : start + CHUNK] for values in columns]
        cells = [(part.astype(str) if part.dtype == "f4" else part).tolist() for part in parts]
        lead = [[keyword] * len(parts[0])] if keyword else []
        writer.writerows(zip(*lead, *cells, strict=True))


def _sizes(count: int) -> Iterator[int]:
    return (min(CHUNK, count - start) for start in range(0, count, CHUNK))
