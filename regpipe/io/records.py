"""Tables of a known number of records, as bytes or as lines of text."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice
from typing import IO, Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Cloud, Fields
from regpipe.io.fields import AXES, find, is_whole
from regpipe.io.guards import bytes_left, check_count, undercounted
from regpipe.io.stream import CHUNK, Chunk, gather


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


def find_axes(dtype: np.dtype) -> list[str]:
    axes = find(dtype.names or (), *AXES)
    if not axes:
        raise InputError(f"has no x, y and z, only: {', '.join(dtype.names or ['nothing'])}")
    return axes


def is_single(dtype: np.dtype) -> bool:
    return all(dtype[name].str[1:] == "f4" for name in find_axes(dtype))


def check_room(stream: IO[bytes], dtype: np.dtype, count: int, is_ascii: bool) -> None:
    """Refuse a count of records that the rest of the file cannot hold."""
    find_axes(dtype)
    left, width = bytes_left(stream), len(dtype.names or ())
    check_count(count, (left + 1) // (2 * width) if is_ascii else left // dtype.itemsize)


def split(rows: np.ndarray, fields: bool) -> Chunk:
    """Records as float64 points and, if wanted, the other fields."""
    axes = find_axes(rows.dtype)
    points = np.empty((len(rows), 3), order="F")
    for axis, name in enumerate(axes):
        points[:, axis] = rows[name]
    others = [name for name in rows.dtype.names or () if fields and name not in axes]
    return Chunk(points, {name: rows[name].astype(np.result_type(rows[name])) for name in others})


def binary_chunks(stream: IO[bytes], dtype: np.dtype, count: int, fields: bool) -> Iterator[Chunk]:
    for size in _sizes(count):
        yield split(np.frombuffer(stream.read(size * dtype.itemsize), dtype, size), fields)


def ascii_chunks(stream: IO[bytes], dtype: np.dtype, count: int, fields: bool) -> Iterator[Chunk]:
    """Numbers are parsed as doubles whatever the header says, since the digits are there."""
    axes = find_axes(dtype)

    def parsed_as(name: str) -> Any:
        if name in axes:
            return float
        if not fields:
            return "S1"  # counted, not parsed
        return dtype[name].base if dtype[name].base.itemsize == 8 else float

    parsed = np.dtype([(name, parsed_as(name), dtype[name].shape) for name in dtype.names or ()])
    lines, done = filled_lines(stream), 0
    for size in _sizes(count):
        points, columns = split(parse_lines(islice(lines, size), parsed, comments=None), fields)
        if len(points) < size:
            check_count(count, done + len(points))
        done += size
        yield Chunk(points, {name: narrow(v, dtype[name].base) for name, v in columns.items()})


def read(
    stream: IO[bytes], dtype: np.dtype, count: int, fields: bool, is_ascii: bool = False
) -> Cloud:
    check_room(stream, dtype, count, is_ascii)
    chunks = (ascii_chunks if is_ascii else binary_chunks)(stream, dtype, count, fields)
    return Cloud(*gather(chunks, count), is_single=is_single(dtype))


def narrow(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Numbers parsed from text, in their declared type if that loses none of their digits."""
    if not values.size:
        fits = True
    elif dtype.kind == "f":
        fits = not (np.abs(values) > 2**16).any()  # times and counters need more than 7 digits
    else:
        fits = is_whole(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype) if fits else values


def has_more(stream: IO[bytes]) -> bool:
    """Whether anything but padding follows."""
    return bool(stream.read(2**12).strip(b"\0\x1a \t\r\n"))


def leftovers(stream: IO[bytes]) -> list[str]:
    """The entry, if any, for `Cloud.unread`."""
    return ["the data past the count in the source's header"] * has_more(stream)


def check_no_surplus(stream: IO[bytes], count: int, room: int) -> None:
    """After `count` binary records, refuse the `room` further ones unless they are padding."""
    if room > 0 and has_more(stream):
        raise undercounted(count, f"{count + room:,}")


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
        stream.write(chunk.data)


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
