"""Wavefront OBJ."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import fields as named
from regpipe.io import records
from regpipe.io.cloud import Cloud, Lists
from regpipe.io.decoding import create_text
from regpipe.io.directions import turned
from regpipe.io.guards import check_last_line

_UNREAD = {
    "vt": "the texture coordinates",
    "usemtl": "the materials",
    "l": "the lines",
    "g": "the groups",
}


def _blocks(path: Path) -> Iterator[str]:
    """Whole lines, each after a line break: a pattern with a fixed start is found much faster."""
    # Not decoded: a copy must name its materials by the same bytes as their own file does.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
        while block := stream.read(2**22) + stream.readline():
            while block.endswith("\\\n") and (more := stream.readline()):
                block += more
            yield re.sub(r"\n[ \t]+", "\n", "\n" + block.replace("\\\n", " "))


def _statements(keyword: str, block: str) -> list[str]:
    return re.findall(rf"\n{keyword}[ \t]([^\n#]*)", block)


def read(path: Path, fields: bool) -> Cloud:
    check_last_line(path)
    tables, normals, faces = [], [], []
    unread: set[str] = set()
    count, shares_normals = 0, True
    for block in _blocks(path):
        if lines := _statements("f", block):
            faces.append(_faces(lines, block, count))
        if lines := _statements("v", block):
            tables.append(_vertices(lines))
            count += len(lines)
        if fields:
            normals += _statements("vn", block)
            shares_normals &= not re.search(r"\s(\d+)/\d*/(?!\1\b)\d", block)
            unread |= {what for word, what in _UNREAD.items() if f"\n{word} " in block}

    cloud = Cloud(np.concatenate([table[:, :3] for table in tables] or [np.empty((0, 3))]))
    cloud.unread = sorted(unread)
    if faces:
        cloud.faces = Lists(*map(np.concatenate, zip(*faces, strict=True)))
    if fields and any(table.shape[1] >= 6 for table in tables):
        colours = np.concatenate([_padded(table)[:, 3:6] for table in tables])
        cloud.fields |= zip(named.COLOURS, colours.T, strict=True)
    if normals and len(normals) == count and shares_normals:
        cloud.fields |= zip(named.NORMALS, records.parse_lines(normals).T, strict=True)
    elif normals:
        cloud.unread.append("the normals of the faces")
    return cloud


def _vertices(lines: list[str]) -> np.ndarray:
    """x, y, z and, where some vertices have one, a colour."""
    try:
        table = records.parse_lines(lines)
        if table.shape[1] >= 3 and len(table) == len(lines):
            return table
    except ValueError:
        pass
    rows = [line.split() for line in lines]
    widths = [len(row) for row in rows]
    if min(widths) < 3 or widths[-1] < min(widths[:-1]):
        raise InputError("is cut off or damaged: a vertex is incomplete")
    return np.array([row[:6] if len(row) >= 6 else row[:3] + ["1"] * 3 for row in rows], float)


def _padded(table: np.ndarray) -> np.ndarray:
    return table if table.shape[1] >= 6 else np.ones((len(table), 6))


def _faces(lines: list[str], block: str, vertices_before: int) -> Lists:
    lines = re.sub(r"/\S*", "", "\n".join(lines)).split("\n")
    try:
        faces = Lists.from_rows(records.parse_lines(lines, np.int64))
    except ValueError:  # faces of several sizes
        rows = [line.split() for line in lines]
        corners = np.array([corner for row in rows for corner in row], np.int64)
        faces = Lists(np.array([len(row) for row in rows]), corners)
    if (faces.values >= 0).all():
        return Lists(faces.counts, faces.values - 1)
    # A negative index counts back from the last vertex before the face.
    is_vertex = np.array(re.findall(r"\n([vf])[ \t]", block)) == "v"
    seen = np.repeat(vertices_before + np.cumsum(is_vertex)[~is_vertex], faces.counts)
    return Lists(faces.counts, faces.values + np.where(faces.values < 0, seen, -1))


def write(path: Path, cloud: Cloud) -> list[str]:
    fields = dict(cloud.fields)
    normals, colours = named.take(fields, *named.NORMALS), named.take_colours(fields)
    corner = "{0}//{0}" if normals else "{0}"
    with create_text(path) as stream:
        fractions = [values / np.float32(255) for values in colours.values()]
        records.write_lines(stream, [*cloud.points.T, *fractions], keyword="v")
        if normals:
            records.write_lines(stream, list(normals.values()), keyword="vn")
        for corners in cloud.faces.split() if cloud.faces is not None else ():
            print("f", *map(corner.format, (corners + 1).tolist()), file=stream)
    return named.left_out(fields)


def copy_moved(source: Path, matrix: np.ndarray, path: Path) -> list[str]:
    """Rewrite only vertices and normals, so that textures and groups stay as they are.

    Returns the material files that the text names.
    """
    materials = []
    with create_text(path) as stream:
        for block in _blocks(source):
            materials += _statements("mtllib", block)
            for keyword in ("v", "vn"):
                parts = re.split(rf"\n{keyword}((?:[ \t]+[^\s#]+){{3}})", block)
                rows = records.parse_lines(parts[1::2]).reshape(-1, 3)
                is_place = keyword == "v"
                moved = (
                    transform_points(matrix, rows) if is_place else turned(rows.T, matrix, True).T
                )
                parts[1::2] = [f"\n{keyword} {x} {y} {z}" for x, y, z in moved.tolist()]
                block = "".join(parts)
            stream.write(block[1:])
    return materials
