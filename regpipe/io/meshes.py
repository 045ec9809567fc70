"""The mesh formats OFF and STL. OBJ and PLY have modules of their own."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from regpipe.errors import InputError, OutputError
from regpipe.io import fields as named
from regpipe.io import precision, records
from regpipe.io.cloud import Cloud, Lists
from regpipe.io.decoding import create_text, open_text
from regpipe.io.guards import bytes_left, check_count, check_last_line
from regpipe.io.surface import triangles

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
_ASCII_FACET = (
    "facet normal {} {} {}\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet\n"
)


def read(path: Path, fields: bool) -> Cloud:
    return _read_off(path) if path.suffix.lower() == ".off" else _read_stl(path)


def write(path: Path, cloud: Cloud) -> list[str]:
    return _write_off(path, cloud) if path.suffix.lower() == ".off" else _write_stl(path, cloud)


def _read_off(path: Path) -> Cloud:
    check_last_line(path)
    with open_text(path) as stream:
        lines = (line for line in stream if line.lstrip()[:1] not in "#")
        # ModelNet has files with the counts on the first line, with no space after OFF.
        first = re.fullmatch(r"\s*(?:ST)?([CN]*)OFF([\d\s]*)(?:#.*\s*)?", next(lines, ""))
        if not first:
            raise InputError("is not an OFF file: it does not start with 'OFF'")
        counts = first[2].split() or next(lines, "").split()
        if len(counts) < 2:
            raise InputError("is cut off in its header")
        vertex_count, face_count = int(counts[0]), int(counts[1])
        check_count(vertex_count, path.stat().st_size // 6)
        table = records.parse_lines(islice(lines, vertex_count))
        check_count(vertex_count, len(table) if table.shape[1] >= 3 else 0)
        face_lines = list(islice(lines, face_count))
    check_count(face_count, len(face_lines), "faces")

    names = named.NORMALS * ("N" in first[1]) + (*named.COLOURS, "alpha") * ("C" in first[1])
    names += tuple(f"column_{index + 1}" for index in range(3 + len(names), table.shape[1]))
    cloud = Cloud(table[:, :3].copy(), dict(zip(names, table.T[3:], strict=False)))
    if face_lines:
        cloud.faces = _off_faces(face_lines)
        if len(face_lines[0].split("#")[0].split()) > 1 + cloud.faces.counts[0]:
            cloud.unread.append("the colours of the faces")
    return cloud


def _off_faces(lines: list[str]) -> Lists:
    """Each line has a count, that many corners, and perhaps a colour."""
    try:
        table = records.parse_lines(lines, np.int64)
        if (table[:, 0] == table.shape[1] - 1).all():
            return Lists.from_rows(table[:, 1:])
    except ValueError:
        pass  # faces of several sizes
    counts, corners = [], []
    for count, *rest in map(str.split, lines):
        counts.append(int(count))
        corners += rest[: counts[-1]]
    if len(corners) != sum(counts):
        raise InputError("is cut off or damaged in its faces")
    return Lists(np.array(counts), np.array(corners, np.int64))


def _write_off(path: Path, cloud: Cloud) -> list[str]:
    fields = dict(cloud.fields)
    normals, colours = named.take(fields, *named.NORMALS), named.take_colours(fields)
    if colours:
        colours["alpha"] = fields.pop("alpha", np.full(len(cloud.points), 255))
    face_count = 0 if cloud.faces is None else len(cloud.faces.counts)
    with create_text(path) as stream:
        stream.write(f"{'C' * bool(colours)}{'N' * bool(normals)}OFF\n")
        stream.write(f"{len(cloud.points)} {face_count} 0\n")
        records.write_lines(stream, [*cloud.points.T, *normals.values(), *colours.values()])
        for corners in cloud.faces.split() if cloud.faces is not None else ():
            print(len(corners), *corners.tolist(), file=stream)
    return named.left_out(fields)


def _read_stl(path: Path) -> Cloud:
    with path.open("rb") as stream:
        header = stream.read(84)
        # Binary files may start with "solid" too, but their count has a zero byte or fits the size.
        count = int.from_bytes(header[80:], "little")
        is_binary = b"\0" in header or count * _FACET.itemsize == bytes_left(stream)
        if is_binary or b"solid" not in header.lower():
            check_count(count, bytes_left(stream) // _FACET.itemsize, "triangles")
            facets = np.fromfile(stream, _FACET, count)
            cloud = Cloud(facets["corners"].astype(float).reshape(-1, 3), is_single=True)
            cloud.unread += records.leftovers(stream)
            cloud.unread += ["the colours of the faces"] * bool(facets["colour"].any())
        else:
            stream.seek(max(path.stat().st_size - 1024, 0))
            if b"endsolid" not in stream.read().lower().rpartition(b"endfacet")[2]:
                raise InputError("is cut off: it does not end with 'endsolid'")
            stream.seek(0)
            cloud = Cloud(records.parse_lines(_stl_vertices(stream), usecols=(0, 1, 2)))
    cloud.faces = Lists.from_rows(np.arange(len(cloud.points)).reshape(-1, 3))
    return cloud


def _stl_vertices(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(2**20) + stream.readline():
        yield from re.findall(rb"vertex[ \t]+([-+.\dn][^\r\n]*)", block.lower())


def _write_stl(path: Path, cloud: Cloud) -> list[str]:
    if cloud.faces is None:
        raise OutputError("STL holds only triangles, and the cloud has none; write .ply")
    indices = triangles(cloud.points, cloud.faces)
    corners = cloud.points[indices]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), np.finfo(float).tiny)
    if precision.fits_single(cloud.points, cloud.is_single):
        with path.open("wb") as stream:
            stream.write(b"regpipe".ljust(80) + len(corners).to_bytes(4, "little"))
            facets = {"normal": normals.astype("f4"), "corners": corners.astype("f4")}
            records.write_binary(stream, facets | {"colour": np.zeros(len(corners), "u2")})
    else:  # only the ASCII form has the digits for map coordinates
        with create_text(path) as text:
            text.write("solid regpipe\n")
            for facet in np.hstack([normals, corners.reshape(-1, 9)]):
                text.write(_ASCII_FACET.format(*facet.tolist()))
            text.write("endsolid regpipe\n")
    loose = np.count_nonzero(np.bincount(indices.ravel(), minlength=len(cloud.points)) == 0)
    return named.left_out(cloud.fields) + [f"{loose:,} points in no face are left out"] * bool(
        loose
    )
