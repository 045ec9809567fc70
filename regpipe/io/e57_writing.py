"""Writing E57. pye57's own writer knows few fields, and writes single precision."""

import os
import re
import uuid
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.geometry.transforms import invert
from regpipe.io import crs, poses
from regpipe.io import fields as named
from regpipe.io.cloud import Fields, Station, bounds, finite_rows
from regpipe.io.directions import moved_fields
from regpipe.io.draft import Draft
from regpipe.io.e57_nodes import CARTESIAN, INVALID, buffers, fill, libe57, open_image
from regpipe.io.stream import Chunk, by_station

_COLOURS = ("colorRed", "colorGreen", "colorBlue")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_INDICES = {"rowIndex": "row", "columnIndex": "column", "returnIndex": "return"}
_STANDARD = [
    "intensity",
    *_INDICES,
    "returnCount",
    "timeStamp",
    "isIntensityInvalid",
    "isColorInvalid",
    "isTimeStampInvalid",
]
_EXTENSIONS = {"nor": "http://www.libe57.org/E57_NOR_surface_normals.txt", "field": "urn:regpipe"}
_NO_ECHO = 2  # a value of cartesianInvalidState


def write_stream(path: Path, draft: Draft) -> list[str]:
    cloud, notes = draft.about, list[str]()
    outline = _columns(draft.survey().outline.fields, notes)  # Records need their limits first.
    wkt = crs.as_wkt(cloud.crs) if cloud.crs else ""
    if cloud.crs and not wkt:
        notes.append("the reference system is left out: it has no EPSG code and no WKT")
    stations = cloud.stations or [Station("", draft.stream.size, np.eye(4))]
    chunks = draft.with_fields(lambda fields: _columns(fields, []))

    image = open_image(path, "w")
    try:
        for prefix, uri in {"": libe57.E57_V1_0_URI, **_EXTENSIONS}.items():
            image.extensionsAdd(prefix, uri)
        scans = libe57.VectorNode(image, True)
        about = {"formatName": "ASTM E57 3D Imaging Data File", "guid": f"{{{uuid.uuid4()}}}"}
        about |= {"coordinateMetadata": wkt}
        fill(image, image.root(), about | {"versionMajor": 1, "versionMinor": 0, "data3D": scans})
        pieces = by_station(chunks, [station.size for station in stations])
        for number, own in groupby(pieces, key=lambda piece: piece[0]):
            prototype = _prototype(image, outline, draft.has_gaps)
            _write_scan(image, scans, stations[number], prototype, (chunk for _, chunk in own))
        image.close()
    except BaseException:
        image.cancel()
        raise
    return notes


def _columns(given: Fields, notes: list[str]) -> Fields:
    others = named.within_doubles(named.flattened(named.numeric(given, notes)), notes)
    fields = dict(zip(_COLOURS, named.take_colours(others).values(), strict=False))
    fields |= zip(_NORMALS, named.take(others, *named.NORMALS).values(), strict=False)
    for name in _STANDARD:
        fields |= named.take(others, name)
    words = (re.sub(r"^(?=[\d.-])", "_", name) for name in named.as_words(others))
    fields |= zip((f"field:{word}" for word in words), others.values(), strict=True)
    return fields


def _prototype(image: Any, outline: Fields, has_gaps: bool) -> dict[str, Any]:
    """Each field's node. Readers scale colours and intensity by these limits."""
    nodes = {name: libe57.FloatNode(image, 0.0, libe57.E57_DOUBLE) for name in CARTESIAN}
    for name, values in outline.items():
        known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, high = (0, 255) if name in _COLOURS else (known.min().item(), known.max().item())
        if values.dtype.kind != "f":
            nodes[name] = libe57.IntegerNode(image, low, low, high)
            continue
        precision = libe57.E57_SINGLE if values.itemsize <= 4 else libe57.E57_DOUBLE
        limits = (low, precision, low, high) if name == "intensity" else (0.0, precision)
        nodes[name] = libe57.FloatNode(image, *limits)
    if has_gaps:
        nodes[INVALID[0]] = libe57.IntegerNode(image, 0, 0, _NO_ECHO)
    return nodes


def _limits(prototype: dict[str, Any], names: Iterable[str]) -> dict[str, float]:
    nodes = {name: prototype[name] for name in names if name in prototype}
    return _ranges({name: (node.minimum(), node.maximum()) for name, node in nodes.items()})


def _ranges(ends: dict[str, Any]) -> dict[str, float]:
    return {
        name + end: value
        for name, pair in ends.items()
        for end, value in zip(("Minimum", "Maximum"), pair, strict=True)
    }


def _write_scan(
    image: Any, scans: Any, station: Station, prototype: dict[str, Any], chunks: Iterable[Chunk]
) -> None:
    position, turn = poses.from_matrix(station.pose)
    to_scanner = invert(poses.to_matrix(position, turn))
    layout = fill(image, libe57.StructureNode(image), prototype)
    records = libe57.CompressedVectorNode(image, layout, libe57.VectorNode(image, True))
    pose = {
        "rotation": dict(zip("wxyz", turn, strict=True)),
        "translation": dict(zip("xyz", position, strict=True)),
    }
    name = os.fsencode(station.name).decode(errors="replace")  # It may be a file's name.
    about = {"guid": f"{{{uuid.uuid4()}}}", "name": name, "pose": pose, "points": records}
    scan = fill(image, libe57.StructureNode(image), about)
    scans.append(scan)

    corners: list[np.ndarray] = []
    indices = {name: list[int]() for name in _INDICES if name in prototype}
    arrays, bound = buffers(image, list(prototype))
    writer = records.writer(bound)
    try:
        for points, fields in chunks:
            local = (to_scanner[:3, :3] @ (points - position).T).T
            missing = np.zeros(len(local), bool)
            if len(finite := finite_rows(local)):
                corners += bounds(finite)
            if len(finite) < len(local):
                missing = ~np.isfinite(local).all(axis=1)
                local[missing] = 0
            columns = dict(zip(CARTESIAN, local.T, strict=True)) | _turned(fields, to_scanner)
            columns[INVALID[0]] = missing * _NO_ECHO
            for key, array in arrays.items():
                array[: len(local)] = columns[key]
            for key, ends in indices.items():
                ends += int(columns[key].min()), int(columns[key].max())
            writer.write(len(local))
    finally:
        writer.close()

    low, high = bounds(np.array(corners or [np.zeros(3)]))  # in the scanner's frame
    groups = {
        "cartesianBounds": _ranges(
            {a: (float(low[i]), float(high[i])) for i, a in enumerate("xyz")}
        ),
        "indexBounds": _ranges(
            {_INDICES[k]: (min(ends), max(ends)) for k, ends in indices.items()}
        ),
        "intensityLimits": _limits(prototype, ["intensity"]),
        "colorLimits": _limits(prototype, _COLOURS),
    }
    # A scan without a grid is one column, as pye57 writes it.
    grid = _ranges({"row": (0, station.size - 1), "column": (0, 0), "return": (0, 0)})
    groups["indexBounds"] = grid | groups["indexBounds"]
    fill(image, scan, {key: group for key, group in groups.items() if group})


def _turned(fields: Fields, matrix: np.ndarray) -> Fields:
    """Directions are known by their names without the extension's prefix."""
    plain = moved_fields({n.removeprefix("field:"): v for n, v in fields.items()}, matrix)
    return {name: plain[name.removeprefix("field:")] for name in fields}
