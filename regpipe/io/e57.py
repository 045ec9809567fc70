"""Reading E57, through libE57Format as pye57 wraps it. pye57's own reader knows few fields."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io import crs, poses
from regpipe.io.cloud import Cloud, Crs, Station
from regpipe.io.directions import moved_fields
from regpipe.io.e57_nodes import CARTESIAN, INVALID, buffers, libe57, open_image, pye57
from regpipe.io.e57_writing import write_stream
from regpipe.io.guards import check_count
from regpipe.io.stream import Chunk, Stream

__all__ = ["read_crs", "stream", "write_stream"]

LIBRARY_ERRORS = (libe57.E57Exception,)

_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_GEOMETRY = (*CARTESIAN, *_SPHERICAL, *INVALID)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.read(24)
    if not b"ASTM-E57".startswith(start[:8]):
        raise InputError("is not an E57 file: it does not start with 'ASTM-E57'")
    if len(start) < 24 or int.from_bytes(start[16:], "little") > path.stat().st_size:
        raise InputError("is cut off: it is shorter than its header says")
    with closing(open_image(path, "r")) as image:
        yield image


def _scans(image: Any, only: int | None) -> list[pye57.ScanHeader]:
    scans = pye57.ScanHeader.from_data3d(image.root()["data3D"])
    return scans if only is None else [scans[only]]


def stream(path: Path, fields: bool, only: int | None = None) -> Stream:
    """Every station, or `only` the one of that number."""
    dtypes: dict[str, np.dtype] = {}  # Scans differ in which fields they have, and in their types.
    with _opened(path) as image:
        about, root = Cloud(np.empty((0, 3)), crs=_crs(image)), image.root()
        for scan in _scans(image, only):
            name = scan["name"].value() if scan.node.isDefined("name") else ""
            about.stations.append(Station(name, scan.point_count, _pose(scan.node)))
            for key, dtype in _field_types(scan).items() if fields else ():
                dtypes[_plain(key)] = np.result_type(dtypes.get(_plain(key), dtype), dtype)
        if root.isDefined("images2D") and len(root["images2D"]):
            about.unread.append("the photographs")
    total = sum(station.size for station in about.stations)
    check_count(total, 8 * path.stat().st_size)  # a point takes at least a bit

    def chunks() -> Iterator[Chunk]:
        with _opened(path) as image:
            for scan in _scans(image, only):
                yield from _chunks(image, scan, dtypes) if scan.point_count else ()

    return Stream(about, total, chunks)


def read_crs(path: Path) -> Crs | None:
    with _opened(path) as image:
        return _crs(image)


def _crs(image: Any) -> Crs | None:
    root, key = image.root(), "coordinateMetadata"
    return crs.from_wkt(root[key].value()) if root.isDefined(key) else None


def _plain(name: str) -> str:
    return name.split(":")[-1]


def _field_types(scan: pye57.ScanHeader) -> dict[str, np.dtype]:
    prototype = libe57.StructureNode(scan.points.prototype())
    dtypes = {n: _dtype(prototype.get(n)) for n in scan.point_fields if n not in _GEOMETRY}
    return {name: dtype for name, dtype in dtypes.items() if dtype is not None}


def _pose(scan: Any) -> np.ndarray:
    def values(part: str, names: str) -> list[float]:
        if not scan.isDefined(f"pose/{part}"):
            return [0.0] * len(names)
        return [scan["pose"][part][name].value() for name in names]

    return poses.to_matrix(values("translation", "xyz"), values("rotation", "wxyz"))


def _dtype(node: Any) -> np.dtype | None:
    if node.type() == libe57.E57_INTEGER:
        limits = libe57.IntegerNode(node)
        return np.result_type(*map(np.min_scalar_type, (limits.minimum(), limits.maximum())))
    if node.type() == libe57.E57_FLOAT:
        return np.dtype("f4" if libe57.FloatNode(node).precision() == libe57.E57_SINGLE else "f8")
    return np.dtype("f8") if node.type() == libe57.E57_SCALED_INTEGER else None


def _chunks(image: Any, scan: pye57.ScanHeader, dtypes: dict[str, np.dtype]) -> Iterator[Chunk]:
    """A scan's points and fields, with its pose applied."""
    pose, present = _pose(scan.node), scan.point_fields
    is_cartesian = CARTESIAN[0] in present
    axes, invalid = (CARTESIAN, INVALID[0]) if is_cartesian else (_SPHERICAL, INVALID[1])
    others = [name for name in _field_types(scan) if _plain(name) in dtypes]
    arrays, bound = buffers(image, [*axes, *others, *({invalid} & set(present))])
    with closing(scan.points.reader(bound)) as reader:
        while count := reader.read():
            local = np.array([arrays[name][:count] for name in axes])
            if not is_cartesian:
                local = pye57.utils.convert_spherical_to_cartesian(local.T).T
            if invalid in arrays:
                local[:, arrays[invalid][:count] != 0] = np.nan
            columns = {name: np.zeros(count, dtype) for name, dtype in dtypes.items()}
            for name in others:
                columns[_plain(name)][:] = arrays[name][:count]
            yield Chunk((pose[:3, :3] @ local + pose[:3, 3:]).T, moved_fields(columns, pose))
