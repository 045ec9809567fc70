"""E57, through libE57Format as pye57 wraps it.

pye57's own reader and writer are not used: they know few fields, and write single precision.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.dependencies import needs_extra
from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import crs, poses
from regpipe.io import fields as named
from regpipe.io.cloud import Cloud, Crs, Fields, Station
from regpipe.io.guards import check_count
from regpipe.io.records import CHUNK

with needs_extra("e57"):
    import pye57
    from pye57 import libe57

LIBRARY_ERRORS = (libe57.E57Exception,)

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_INVALID = ("cartesianInvalidState", "sphericalInvalidState")
_COLOURS = ("colorRed", "colorGreen", "colorBlue")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_STANDARD = [
    "intensity",
    "rowIndex",
    "columnIndex",
    "returnIndex",
    "returnCount",
    "timeStamp",
    "isIntensityInvalid",
    "isColorInvalid",
    "isTimeStampInvalid",
]
_EXTENSIONS = {"nor": "http://www.libe57.org/E57_NOR_surface_normals.txt", "field": "urn:regpipe"}


@contextmanager
def _opened(path: Path) -> Iterator[pye57.E57]:
    with path.open("rb") as stream:
        start = stream.read(24)
    if not b"ASTM-E57".startswith(start[:8]):
        raise InputError("is not an E57 file: it does not start with 'ASTM-E57'")
    if len(start) < 24 or int.from_bytes(start[16:], "little") > path.stat().st_size:
        raise InputError("is cut off: it is shorter than its header says")
    with pye57.E57(str(path)) as file:
        yield file


def read(path: Path, fields: bool) -> Cloud:
    with _opened(path) as file:
        scans = [file.get_header(index) for index in range(file.scan_count)]
        total = sum(scan.point_count for scan in scans)
        check_count(total, 8 * path.stat().st_size)  # a point takes at least a bit
        cloud, start = Cloud(np.empty((total, 3)), crs=_crs(file)), 0
        for scan in scans:
            name = scan["name"].value() if scan.node.isDefined("name") else ""
            station = Station(name, scan.point_count, _pose(scan.node))
            cloud.stations.append(station)
            for points, columns in _chunks(file.image_file, scan, station.pose, fields):
                rows = slice(start, start + len(points))
                cloud.points[rows] = points
                for name, values in columns.items():
                    _store(cloud.fields, name, values, rows, total)
                start = rows.stop
        check_count(total, start)
        if file.root.isDefined("images2D") and len(file.root["images2D"]):
            cloud.unread.append("the photographs")
    return cloud


def read_crs(path: Path) -> Crs | None:
    with _opened(path) as file:
        return _crs(file)


def _crs(file: pye57.E57) -> Crs | None:
    key = "coordinateMetadata"
    return crs.from_wkt(file.root[key].value()) if file.root.isDefined(key) else None


def _pose(scan: Any) -> np.ndarray:
    def values(part: str, names: str) -> list[float]:
        if not scan.isDefined(f"pose/{part}"):
            return [0.0] * len(names)
        return [scan["pose"][part][name].value() for name in names]

    return poses.to_matrix(values("translation", "xyz"), values("rotation", "wxyz"))


def _store(fields: Fields, name: str, values: np.ndarray, rows: slice, total: int) -> None:
    """Scans differ in which fields they have, and in their types."""
    column = fields[name] if name in fields else np.zeros(total, values.dtype)
    fields[name] = column.astype(np.result_type(column, values), copy=False)
    fields[name][rows] = values


def _dtype(node: Any) -> np.dtype | None:
    if node.type() == libe57.E57_INTEGER:
        limits = libe57.IntegerNode(node)
        return np.result_type(*map(np.min_scalar_type, (limits.minimum(), limits.maximum())))
    if node.type() == libe57.E57_FLOAT:
        return np.dtype("f4" if libe57.FloatNode(node).precision() == libe57.E57_SINGLE else "f8")
    return np.dtype("f8") if node.type() == libe57.E57_SCALED_INTEGER else None


def _buffers(image: Any, names: list[str]) -> tuple[Fields, Any]:
    arrays, buffers = {name: np.empty(CHUNK) for name in names}, libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, name, array, CHUNK, True, True))
    return arrays, buffers


def _chunks(
    image: Any, scan: pye57.ScanHeader, pose: np.ndarray, fields: bool
) -> Iterator[tuple[np.ndarray, Fields]]:
    """A scan's points and fields, with the pose applied."""
    if not scan.point_count:
        return
    prototype = libe57.StructureNode(scan.points.prototype())
    dtypes = {name: _dtype(prototype.get(name)) for name in scan.point_fields}
    is_cartesian = _CARTESIAN[0] in dtypes
    axes, invalid = (_CARTESIAN, _INVALID[0]) if is_cartesian else (_SPHERICAL, _INVALID[1])
    geometry = (*_CARTESIAN, *_SPHERICAL, *_INVALID)
    others = [n for n, kind in dtypes.items() if fields and kind is not None and n not in geometry]
    arrays, buffers = _buffers(image, [*axes, *others, *({invalid} & dtypes.keys())])
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            points = np.stack([arrays[name][:count] for name in axes], axis=1)
            if not is_cartesian:
                points = pye57.utils.convert_spherical_to_cartesian(points)
            if invalid in arrays:
                points[arrays[invalid][:count] != 0] = np.nan
            columns = {n.split(":")[-1]: arrays[n][:count].astype(dtypes[n]) for n in others}
            yield transform_points(pose, points), named.turned(columns, pose)
    finally:
        reader.close()


def write(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    others = named.within_doubles(named.flattened(named.numeric(cloud.fields, notes)), notes)
    fields = dict(zip(_COLOURS, named.take_colours(others).values(), strict=False))
    fields |= zip(_NORMALS, named.take(others, *named.NORMALS).values(), strict=False)
    for name in _STANDARD:
        fields |= named.take(others, name)
    words = (re.sub(r"^(?=[\d.-])", "_", name) for name in named.as_words(others))
    fields |= zip((f"field:{word}" for word in words), others.values(), strict=True)
    wkt = crs.as_wkt(cloud.crs) if cloud.crs else ""
    if cloud.crs and not wkt:
        notes.append("the reference system is left out: it has no EPSG code and no WKT")

    image = libe57.ImageFile(str(path), "w")
    try:
        for prefix, uri in {"": libe57.E57_V1_0_URI, **_EXTENSIONS}.items():
            image.extensionsAdd(prefix, uri)
        scans = libe57.VectorNode(image, True)
        about = {"formatName": "ASTM E57 3D Imaging Data File", "guid": f"{{{uuid.uuid4()}}}"}
        about |= {"coordinateMetadata": wkt}
        _fill(image, image.root(), about | {"versionMajor": 1, "versionMinor": 0, "data3D": scans})
        start = 0
        for station in cloud.stations or [Station("", len(cloud.points), np.eye(4))]:
            rows = slice(start, start + station.size)
            if station.size:
                columns = {name: values[rows] for name, values in fields.items()}
                _write_scan(image, scans, station, cloud.points[rows], columns)
            start = rows.stop
        image.close()
    except BaseException:
        image.cancel()
        raise
    return notes


def _fill(image: Any, node: Any, values: dict[str, Any]) -> Any:
    leaves = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    for name, value in values.items():
        if isinstance(value, dict):
            value = _fill(image, libe57.StructureNode(image), value)
        node.set(name, leaves[type(value)](image, value) if type(value) in leaves else value)
    return node


def _write_scan(
    image: Any, scans: Any, station: Station, points: np.ndarray, fields: Fields
) -> None:
    position, turn = poses.from_matrix(station.pose)
    to_scanner = np.linalg.inv(poses.to_matrix(position, turn))
    local = (points - position) @ to_scanner[:3, :3].T
    missing = ~np.isfinite(local).all(axis=1)
    local[missing] = 0
    columns = dict(zip(_CARTESIAN, local.T, strict=True)) | named.turned(fields, to_scanner)
    if missing.any():
        columns[_INVALID[0]] = missing * np.uint8(2)

    prototype = {}
    limits: dict[str, dict[str, float]] = {}
    for name, values in columns.items():
        low, high = np.nan_to_num(values).min().item(), np.nan_to_num(values).max().item()
        if values.dtype.kind == "f":
            precision = libe57.E57_SINGLE if values.itemsize <= 4 else libe57.E57_DOUBLE
            prototype[name] = libe57.FloatNode(image, 0.0, precision)
        else:
            low, high = (0, 255) if name in _COLOURS else (low, high)
            prototype[name] = libe57.IntegerNode(image, low, low, high)
        if name in (*_COLOURS, "intensity"):
            group = limits.setdefault("colorLimits" if name in _COLOURS else "intensityLimits", {})
            group |= {f"{name}Minimum": low, f"{name}Maximum": high}
    layout = _fill(image, libe57.StructureNode(image), prototype)
    records = libe57.CompressedVectorNode(image, layout, libe57.VectorNode(image, True))
    pose = {
        "rotation": dict(zip("wxyz", turn, strict=True)),
        "translation": dict(zip("xyz", position, strict=True)),
    }
    about = {"guid": f"{{{uuid.uuid4()}}}", "name": station.name, "pose": pose, "points": records}
    scans.append(_fill(image, libe57.StructureNode(image), about | limits))

    arrays, buffers = _buffers(image, list(columns))
    writer = records.writer(buffers)
    try:
        for start in range(0, len(points), CHUNK):
            count = min(CHUNK, len(points) - start)
            for name, values in columns.items():
                arrays[name][:count] = values[start : start + count]
            writer.write(count)
    finally:
        writer.close()
