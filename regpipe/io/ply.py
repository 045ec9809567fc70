"""PLY: ASCII or binary in either byte order, with any elements beside the vertices."""

from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io import fields as named
from regpipe.io import ply_lists, records
from regpipe.io.cloud import Cloud, Lists
from regpipe.io.guards import check_last_line
from regpipe.io.ply_lists import Element, Property, Table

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


def read(path: Path, fields: bool) -> Cloud:
    cloud, tables = None, {}
    with path.open("rb") as stream:
        is_ascii, elements, comments = _read_header(stream)
        if is_ascii:
            check_last_line(path)
        read_rows = records.read_ascii if is_ascii else records.read_binary
        read_lists = ply_lists.read_ascii if is_ascii else ply_lists.read_binary
        for element in elements:
            if element.name == "vertex" and all(p.length_dtype is None for p in element.properties):
                dtype = np.dtype([(name, dtype) for name, dtype, _ in element.properties])
                cloud = read_rows(stream, dtype, element.size, fields)
            elif element.size and element.properties:
                tables[element.name] = read_lists(stream, element)
        leftovers = records.leftovers(stream)
    if cloud is None:
        cloud = _vertices_with_lists(tables.pop("vertex", {}))

    face = tables.get("face", {})
    corners = next((face.pop(name) for name in _CORNERS if name in face), None)
    cloud.faces = corners if isinstance(corners, Lists) else None
    cloud.unread += [f"the {name} element" for name in _POSED_ELEMENTS if tables.pop(name, None)]
    cloud.unread += leftovers
    cloud.native = _Rest(comments, tables)
    cloud.native_only = [
        f"the {name} property {column}" for name, table in tables.items() for column in table
    ]
    return cloud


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
    if name not in _TYPES and not name.startswith(("int", "uint", "float")):
        raise InputError(f"is cut off or damaged: {name!r} is no PLY type")
    return np.dtype(order + np.dtype(_TYPES.get(name, name)).str[1:])


def _vertices_with_lists(table: Table) -> Cloud:
    if not table:
        raise InputError("has no points")
    columns = {name: values for name, values in table.items() if not isinstance(values, Lists)}
    rows = np.rec.fromarrays(list(columns.values()), [(n, c.dtype) for n, c in columns.items()])
    cloud = records.gather([rows], rows.dtype, len(rows), fields=True)
    cloud.unread = [f"the vertex list {name}" for name in table if name not in columns]
    return cloud


def write(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    rest = cloud.native if isinstance(cloud.native, _Rest) else _Rest([], {})
    fields = named.within_doubles(named.flattened(named.numeric(cloud.fields, notes)), notes)
    # Viewers know only these names, and only 8-bit colours.
    known = named.take(fields, *named.NORMALS) | named.take_colours(fields)
    singles = cloud.points.astype(np.float32)
    is_single = ((singles == cloud.points) | np.isnan(singles)).all()
    vertex = records.with_axes(
        singles if is_single else cloud.points, named.as_words(known | fields)
    )

    tables: dict[str, Table] = {"vertex": {**vertex}, **rest.tables}
    if cloud.faces is not None:
        corners = Lists(cloud.faces.counts, cloud.faces.values.astype(np.int32))
        tables["face"] = {_CORNERS[0]: corners, **tables.get("face", {})}
    tables = {
        element: {name: _storable(column) for name, column in table.items()}
        for element, table in tables.items()
    }
    with path.open("wb") as stream:
        header = [b"ply", b"format binary_little_endian 1.0", *rest.comments]
        header += [line.encode() for item in tables.items() for line in _describe(*item)]
        stream.write(b"\n".join([*header, b"end_header\n"]))
        for table in tables.values():
            ply_lists.write_binary(stream, table)
    return notes


def _storable(column: np.ndarray | Lists) -> np.ndarray | Lists:
    """The column in one of PLY's types, among which is no 64-bit integer."""
    values = column.values if isinstance(column, Lists) else column
    if values.dtype.str[1:] in _NAMES:
        return column
    values = values.astype(np.int32 if named.is_whole(values, -(2**31), 2**31 - 1) else float)
    return Lists(column.counts, values) if isinstance(column, Lists) else values


def _describe(element: str, table: Table) -> list[str]:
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
    return [f"element {element} {count}", *lines]
