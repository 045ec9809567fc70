"""From whatever a caller passes to the points that registration works on."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Cloud, Fields, Lists, finite_rows
from regpipe.io.columns import Table
from regpipe.io.contents import Contents
from regpipe.io.degrees import check_not_degrees
from regpipe.io.fields import COLOURS, NORMALS
from regpipe.io.formats import naming, open_stream, read_cloud
from regpipe.io.stations import StationPath
from regpipe.io.stream import Stream
from regpipe.io.surface import check_faces, sample_surface

MIN_POINTS = 10
_OPEN3D_FIELDS = {
    "colors": COLOURS,
    "vertex_colors": COLOURS,
    "normals": NORMALS,
    "vertex_normals": NORMALS,
}
MOST_POINTS = 6_000_000  # of a file; a larger one is thinned, so that it takes no more memory


def load_scan(source: Any, name: str = "scan") -> np.ndarray:
    """(N, 3) finite, C-contiguous float64 points; of a mesh, points on its surface.

    `source` is a path, an array, a list, a torch tensor, or an Open3D cloud or mesh. Messages
    start with the path, or else with `name`. The result may share memory with `source`.
    """
    return load_contents(source, name).points


def name_of(source: Any, role: str) -> str:
    """What messages call a scan."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else role


def open_scan(source: Any, name: str = "scan", fields: bool = True) -> Stream:
    """Every row of anything that `load_scan` takes; of a mesh, its vertices."""
    if isinstance(source, str | os.PathLike):
        return open_stream(source, fields)
    with naming(name):
        return Stream.of(_from_object(source))


def _read_fields(path: os.PathLike[str] | None) -> Fields:
    return read_cloud(path, most=MOST_POINTS).fields if path else {}


def load_contents(source: Any, name: str = "scan") -> Contents:
    """The points of `load_scan`, with all else that `source` knows."""
    cloud = None
    path: os.PathLike[str] | None = None
    if isinstance(source, str | os.PathLike):
        cloud, name = read_cloud(source, fields=False, most=MOST_POINTS), os.fspath(source)
        path = Path(name).absolute()
        if isinstance(source, Table):
            path = Table(path, *source.columns)
        elif isinstance(source, StationPath):
            path, name = replace(source, path=path), str(source)
    with naming(name):
        cloud = cloud or _from_object(source)
        check_not_degrees(cloud.points, cloud.crs)
        points = cloud.points if cloud.faces is None else sample_surface(cloud.points, cloud.faces)
        points = finite_rows(points)
        if len(points) < MIN_POINTS:
            raise InputError(
                f"has too few points to align: {len(points)} with finite coordinates, "
                f"and at least {MIN_POINTS} are needed"
            )
        if all((part == points[0]).all() for part in (points[:1000], points)):
            raise InputError(f"all {len(points):,} points are equal")
    return Contents(points, cloud, partial(_read_fields, path))


def _object_fields(source: Any) -> Fields:
    """The colours and normals of an Open3D cloud or mesh."""
    fields: Fields = {}
    for attribute, names in _OPEN3D_FIELDS.items():
        if hasattr(source, f"has_{attribute}") and getattr(source, f"has_{attribute}")():
            fields |= zip(names, np.asarray(getattr(source, attribute)).T, strict=True)
    return fields


def _from_object(source: Any) -> Cloud:
    if isinstance(source, Cloud):
        return replace(source, points=_as_points(source.points))
    corners, fields = None, _object_fields(source)
    if hasattr(source, "to_legacy"):  # Open3D's tensor geometry
        is_mesh = hasattr(source, "triangle")
        attributes = source.vertex if is_mesh else source.point
        if is_mesh and "indices" in source.triangle:
            corners = source.triangle["indices"]
        source = attributes["positions"] if "positions" in attributes else np.empty((0, 3))
    elif hasattr(source, "vertices") and hasattr(source, "triangles"):
        source, corners = source.vertices, getattr(source, "faces", source.triangles)
    elif hasattr(source, "points"):
        source = source.points
    cloud = Cloud(_as_points(source), fields)
    if corners is not None:
        cloud.faces = Lists.from_rows(_as_array(corners))
        check_faces(cloud.faces, len(cloud.points))
    return cloud


def _as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # torch, whose bfloat16 numpy lacks
        values = values.detach().cpu().double()
    if hasattr(values, "cpu"):
        values = values.cpu().numpy()
    if hasattr(values, "filled"):  # a masked array
        values = values.astype(float).filled(np.nan)
    return np.asarray(values)


def _as_points(source: Any) -> np.ndarray:
    try:
        array = _as_array(source)
    except ValueError as error:
        raise InputError("its rows differ in length; points need the shape (N, 3)") from error
    if array.ndim == 0:
        raise InputError(f"is a {type(source).__name__}, not a path, an array or a cloud")
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"has the shape {array.shape}; points need the shape (N, 3)")
    if array.dtype.kind not in "iuf":
        raise InputError(f"holds {array.dtype} values, not real numbers")
    return np.ascontiguousarray(array, np.float64)
