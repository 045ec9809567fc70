"""Writing a file again with its points moved."""

from pathlib import Path

import numpy as np

from regpipe.geometry.transforms import transform_points
from regpipe.io.atomic import PathLike, atomic_path
from regpipe.io.cloud import Cloud, bounds, finite_rows
from regpipe.io.degrees import check_not_degrees
from regpipe.io.fields import find, turned
from regpipe.io.formats import check_output, naming, read_cloud, read_crs, write_cloud

_SAME_SITE = 100.0  # metres or feet: more than a GPS is off, less than map grids are apart


def write_moved(
    source_path: PathLike,
    matrix: np.ndarray,
    out_path: PathLike,
    target_path: PathLike | None = None,
) -> list[str]:
    """Write the source, moved by `matrix`, with its fields and the target's reference system.

    Returns one-line notes on what the output could not hold.
    """
    check_output(out_path, [source_path] if target_path is None else [source_path, target_path])
    matrix = np.asarray(matrix, np.float64)
    target_crs = None if target_path is None else read_crs(target_path)
    cloud = read_cloud(source_path)
    with naming(source_path):
        check_not_degrees(cloud.points, cloud.crs)
    if cloud.format == Path(out_path).suffix.lower() == ".obj":
        return _copy_obj(Path(source_path), matrix, Path(out_path))

    notes = []
    if target_crs is not None:
        cloud.crs = target_crs
    elif cloud.crs is not None and not _stays_on_site(cloud.points, matrix):
        cloud.crs = None
        notes.append("the source's reference system is left out, since the points moved out of it")
    notes += move(cloud, matrix)
    return write_cloud(out_path, cloud) + notes


def _stays_on_site(points: np.ndarray, matrix: np.ndarray) -> bool:
    low, high = bounds(finite_rows(points))
    centre = (low + high) / 2
    shift = np.linalg.norm(transform_points(matrix, centre) - centre)
    return bool(shift <= max(_SAME_SITE, float(np.linalg.norm(high - low))))


def move(cloud: Cloud, matrix: np.ndarray) -> list[str]:
    """In place and in parts, so that memory holds the points once. Returns notes."""
    with np.errstate(invalid="ignore"):
        for part in np.array_split(cloud.points, len(cloud.points) // 2**16 + 1):
            part[:] = transform_points(matrix, part)
        cloud.fields = turned(cloud.fields, matrix)
    cloud.stations = [station._replace(pose=matrix @ station.pose) for station in cloud.stations]
    if find(cloud.fields, "rot_0", "f_dc_0"):
        return ["the splats' positions are moved, but their orientations are not turned"]
    return []


def _copy_obj(source: Path, matrix: np.ndarray, out: Path) -> list[str]:
    from regpipe.io.obj import copy_moved

    with atomic_path(out) as temporary:
        materials = copy_moved(source, matrix, temporary)
    missing = [name.strip() for name in materials if not (out.parent / name.strip()).exists()]
    return [f"copy {name} and its textures beside the output" for name in missing]
