"""PLY elements whose records may hold lists, such as faces."""

import struct
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io import records
from regpipe.io.cloud import Lists
from regpipe.io.guards import bytes_left, check_count

Table = dict[str, np.ndarray | Lists]


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None  # set for a list


class Element(NamedTuple):
    name: str
    size: int
    properties: list[Property]


def read_binary(stream: IO[bytes], element: Element) -> Table:
    check_count(element.size, bytes_left(stream), f"{element.name} records")
    start = stream.tell()
    table, used = _unpack(stream.read(), element)
    stream.seek(start + used)
    return table


def read_ascii(stream: IO[bytes], element: Element) -> Table:
    """Text is parsed to numbers of one type, which then unpack like a binary element."""
    lines = list(islice(records.filled_lines(stream), element.size))
    check_count(element.size, len(lines), f"{element.name} records")
    is_whole = all(dtype.kind in "iu" for _, dtype, _ in element.properties)
    try:
        numbers = records.parse_lines(lines, np.int32 if is_whole else float, comments=None)
    except ValueError:  # lines of several lengths, or numbers that need a double
        numbers = records.parse_lines([b" ".join(b" ".join(lines).split())])
    parsed = [
        Property(name, numbers.dtype, None if length is None else numbers.dtype)
        for name, _, length in element.properties
    ]
    table, _ = _unpack(numbers.tobytes(), element._replace(properties=parsed))
    for name, dtype, _ in element.properties:
        column = table[name]
        if isinstance(column, Lists):
            table[name] = Lists(column.counts, records.narrow(column.values, dtype))
        else:
            table[name] = records.narrow(column, dtype)
    return table


def _unpack(data: bytes, element: Element) -> tuple[Table, int]:
    """The element's columns, and how many bytes they took."""
    first, size = _walk(data, element._replace(size=1))
    if size * element.size <= len(data):  # usually every record is laid out like the first
        layout: list[tuple] = []
        for name, dtype, length in element.properties:
            column = first[name]
            if isinstance(column, Lists):
                layout += [(f"{name} length", length), (name, dtype, column.values.shape)]
            else:
                layout.append((name, dtype))
        rows = np.frombuffer(data, layout, element.size)
        lists = [name for name, _, length in element.properties if length is not None]
        if all((rows[f"{name} length"] == rows[name].shape[1]).all() for name in lists):
            table: Table = {name: rows[name] for name in first}
            table.update({name: Lists.from_rows(rows[name]) for name in lists})
            return table, size * element.size
    return _walk(data, element)


def _walk(data: bytes, element: Element) -> tuple[Table, int]:
    steps: list[tuple[int, struct.Struct | None, list[int], bytearray]] = [
        (dtype.itemsize, None if length is None else _struct(length), [], bytearray())
        for _, dtype, length in element.properties
    ]
    position = 0
    cut_off = InputError(f"is cut off or damaged in its {element.name} records")
    for _ in range(element.size):
        for size, prefix, counts, values in steps:
            count = 1
            if prefix:
                if position + prefix.size > len(data):
                    raise cut_off
                count = int(prefix.unpack_from(data, position)[0])
                counts.append(count)
                position += prefix.size
            end = position + count * size
            if not position <= end <= len(data):
                raise cut_off
            values += data[position:end]
            position = end
    table: Table = {}
    for (name, dtype, _), (_, prefix, counts, values) in zip(
        element.properties, steps, strict=True
    ):
        column = np.frombuffer(values, dtype)
        table[name] = Lists(np.array(counts), column) if prefix else column
    return table, position


def _struct(dtype: np.dtype) -> struct.Struct:
    return struct.Struct((">" if dtype.str[0] == ">" else "<") + dtype.char)


def length_dtype(lists: Lists) -> np.dtype:
    return np.dtype("u1" if lists.counts.max() < 256 else "<i4")


def write_binary(stream: IO[bytes], table: Table) -> None:
    columns: dict[str, np.ndarray] = {}
    uneven: dict[str, list[np.ndarray]] = {}
    for name, column in table.items():
        if not isinstance(column, Lists):
            columns[name] = column
            continue
        columns[f"{name} length"] = column.counts.astype(length_dtype(column))
        if column.is_even:
            columns[name] = column.values.reshape(len(column.counts), -1)
        else:
            columns[name], uneven[name] = column.values, column.split()
    if not uneven:
        records.write_binary(stream, columns)
        return
    dtypes = [values.dtype.newbyteorder("<") for values in columns.values()]
    for record in zip(*(columns | uneven).values(), strict=True):
        for value, dtype in zip(record, dtypes, strict=True):
            stream.write(np.asarray(value, dtype).tobytes())
