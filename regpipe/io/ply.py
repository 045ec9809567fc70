"""PLY: ASCII or binary in either byte order, with any elements beside the vertices."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io import fields as named
from regpipe.io import ply_lists, precision, records
from regpipe.io.cloud import Cloud, Fields, Lists
from regpipe.io.directions import moved_fields
from regpipe.io.draft import Draft
from regpipe.io.guards import bytes_left, check_last_line
from regpipe.io.ply_lists import Element, Property, Table
from regpipe.io.stream import Chunk, Stream

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_NAMES = {code: name for name, code in _TYPES.items()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices", "vertex_index")
_POSED_ELEMENTS = ("camera", "sensor", "extrinsic")  # would be wrong once the points have moved


class _Rest(NamedTuple):
    """What a PLY holds beside its vertices."""

    comments: list[bytes]
    tables: dict[str, Table]

    def moved(self, matrix: np.ndarray) -> _Rest:
        """With the normals of faces and other elements turned."""
        tables: dict[str, Table] = {}
        for element, table in self.tables.items():
            plain = {name: v for name, v in table.items() if not isinstance(v, Lists)}
            tables[element] = {**table, **moved_fields(plain, matrix)}
        return self._replace(tables=tables)


def stream(path: Path, fields: bool) -> Stream:
    """The vertices stay in the file. The other elements are read at once."""
    vertices, tables = None, {}
    with path.open("rb") as file:
        is_ascii, elements, comments = _read_header(file)
        if is_ascii:
            check_last_line(path)
        read_lists = ply_lists.read_ascii if is_ascii else ply_lists.read_binary
        elements = [element for element in elements if element.size and element.properties]
        for element in elements:
            if element.name == "vertex" and all(p.length_dtype is None for p in element.properties):
                vertices = _pass_vertices(path, file, element, is_ascii, fields)
            else:
                tables[element.name] = read_lists(file, element)
        if vertices is not None and not is_ascii and elements[-1].name == "vertex":
            size = sum(dtype.itemsize for _, dtype, _ in elements[-1].properties)
            start = file.tell()
            records.check_no_surplus(file, vertices.size, bytes_left(file) // size)
            file.seek(start)
        leftovers = records.leftovers(file)
    vertices = vertices or Stream.of(_vertices_with_lists(tables.pop("vertex", {})))
    cloud = vertices.about

    face = tables.get("face", {})
    corners = next((face.pop(name) for name in _CORNERS if name in face), None)
    cloud.faces = corners if isinstance(corners, Lists) else None
    cloud.unread += [f"the {name} element" for name in _POSED_ELEMENTS if tables.pop(name, None)]
    cloud.unread += leftovers
    cloud.native = _Rest(comments, tables)
    cloud.native_only = [
        f"the {name} property {column}" for name, table in tables.items() for column in table
    ]
    return vertices


def _pass_vertices(
    path: Path, file: IO[bytes], element: Element, is_ascii: bool, fields: bool
) -> Stream:
    """Step over the vertices, and return the stream that reads them."""
    dtype = np.dtype([(name, dtype) for name, dtype, _ in element.properties])
    start, count = file.tell(), element.size
    records.check_room(file, dtype, count, is_ascii)
    if is_ascii:
        deque(islice(records.filled_lines(file), count), maxlen=0)
    else:
        file.seek(start + count * dtype.itemsize)

    def chunks() -> Iterator[Chunk]:
        with path.open("rb") as again:
            again.seek(start)
            read = records.ascii_chunks if is_ascii else records.binary_chunks
            yield from read(again, dtype, count, fields)

    return Stream(Cloud(np.empty((0, 3)), is_single=records.is_single(dtype)), count, chunks)


def _read_header(stream: IO[bytes]) -> tuple[bool, list[Element], list[bytes]]:
    if stream.readline(16).removeprefix(b"\xef\xbb\xbf").strip().lower() != b"ply":
        raise InputError("is not a PLY file: it does not start with the line 'ply'")
    order = ""
    comments: list[bytes] = []
    elements: list[Element] = []
    while line := stream.readline(2**16):
        match line.decode(errors="replace").split():
            case ["end_header"] if order:
                return order == "=", elements, comments
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if count.isdecimal() and order:
                elements.append(Element(name, int(count), []))
            case ["property", "list", length, kind, name] if elements:
                column = Property(name, _dtype(kind, order), _dtype(length, order))
                elements[-1].properties.append(column)
            case ["property", kind, first, *more] if elements:
                column = Property("_".join([first, *more]), _dtype(kind, order), None)
                elements[-1].properties.append(column)
            case ["comment" | "obj_info", *_]:
                comments.append(line.strip())
            case ["format" | "element" | "property" | "end_header", *_] as words:
                raise InputError(f"is cut off or damaged at the header line {' '.join(words)!r}")
    raise InputError("is cut off in its header")


def _dtype(name: str, order: str) -> np.dtype:
    name = "uchar" if name == "bool" else name
    if name not in _TYPES and not name.startswith(("int", "uint", "float")):
        raise InputError(f"is cut off or damaged: {name!r} is no PLY type")
    return np.dtype(order + np.dtype(_TYPES.get(name, name)).str[1:])


def _vertices_with_lists(table: Table) -> Cloud:
    if not table:
        raise InputError("has no points")
    columns = {name: values for name, values in table.items() if not isinstance(values, Lists)}
    rows = np.rec.fromarrays(list(columns.values()), [(n, c.dtype) for n, c in columns.items()])
    cloud = Cloud(*records.split(np.asarray(rows), fields=True))
    cloud.unread = [f"the vertex list {name}" for name in table if name not in columns]
    return cloud


def write_stream(path: Path, draft: Draft) -> list[str]:
    cloud, count = draft.about, draft.stream.size
    gap = precision.spacing(draft.sample) if cloud.is_moved else 0.0  # else floats must be exact

    def convert(chunk: Chunk, notes: list[str]) -> Fields:
        fields = named.within_doubles(named.flattened(named.numeric(chunk.fields, notes)), notes)
        # Viewers know only these names, and only 8-bit colours.
        known = named.take(fields, *named.NORMALS) | named.take_colours(fields)
        points, error = chunk.points, precision.single_error(chunk.points)
        if error <= precision.tolerance(points, count, gap, cloud.is_single):
            points = points.astype(np.float32)
        elif cloud.is_moved:
            notes.append(precision.NEEDS_DOUBLES.format(error=error))
        columns = records.with_axes(points, named.as_words(known | fields))
        return {name: _storable(values) for name, values in columns.items()}

    rest = cloud.native if isinstance(cloud.native, _Rest) else _Rest([], {})
    tables = dict(rest.tables)
    if cloud.faces is not None:
        corners = Lists(cloud.faces.counts, cloud.faces.values.astype(np.int32))
        tables["face"] = {_CORNERS[0]: corners, **tables.get("face", {})}
    header = _describe("vertex", {**convert(draft.outline, [])}, count)
    for element, table in tables.items():
        tables[element] = {
            name: Lists(c.counts, _storable(c.values)) if isinstance(c, Lists) else _storable(c)
            for name, c in table.items()
        }
        header += _describe(element, tables[element])
    with path.open("wb") as file:
        lines = [b"ply", b"format binary_little_endian 1.0", *rest.comments]
        file.write(b"\n".join([*lines, *map(str.encode, header), b"end_header\n"]))
        for columns in draft.converted(lambda chunk: convert(chunk, [])):
            records.write_binary(file, columns)
        for table in tables.values():
            ply_lists.write_binary(file, table)
    notes: list[str] = []
    convert(draft.outline, notes)
    return notes


def _storable(values: np.ndarray) -> np.ndarray:
    """The values in one of PLY's types, among which is no 64-bit integer."""
    if values.dtype.str[1:] in _NAMES:
        return values
    return values.astype(np.int32 if named.is_whole(values, -(2**31), 2**31 - 1) else float)


def _describe(element: str, table: Table, size: int | None = None) -> list[str]:
    lines, count = [], 0
    for name, column in table.items():
        if isinstance(column, Lists):
            count, dtypes = (
                len(column.counts),
                [ply_lists.length_dtype(column), column.values.dtype],
            )
        else:
            count, dtypes = len(column), [column.dtype]
        kind = " ".join(_NAMES[dtype.str[1:]] for dtype in dtypes)
        lines.append(f"property {'list ' * isinstance(column, Lists)}{kind} {name}")
    return [f"element {element} {size or count}", *lines]
