"""Bare arrays: NumPy's .npy, and the .bin files of KITTI and nuScenes."""

import math
from pathlib import Path

import numpy as np

from regpipe.errors import InputError, OutputError
from regpipe.io import fields as named
from regpipe.io import records
from regpipe.io.cloud import Cloud
from regpipe.io.columns import Columns, with_plain_axes
from regpipe.io.guards import bytes_left, check_count

_KITTI = (*named.AXES, "intensity")
_NUSCENES = (*_KITTI, "ring")
_SAMPLE = 20_000  # values
_LARGEST = 1e9  # other bytes, read as floats, soon exceed it
_TELLING_SHARE = 0.9  # a trait of the last column tells if fewer of the coordinates have it
_BETTER = 0.1  # share of the variance
_FEWEST_ROWS = 50  # with fewer, chance explains as much


def read(path: Path, fields: bool, columns: Columns | None = None) -> Cloud:
    is_npy = path.suffix.lower() == ".npy"
    return _read_npy(path, fields) if is_npy else _read_bin(path, fields, columns)


def write(path: Path, cloud: Cloud) -> list[str]:
    return _write_npy(path, cloud) if path.suffix.lower() == ".npy" else _write_bin(path, cloud)


def _read_npy(path: Path, fields: bool) -> Cloud:
    npy = np.lib.format
    with path.open("rb") as stream:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.hasobject or not (dtype.names or dtype.kind in "iuf"):
            raise InputError(f"holds {dtype} values, not numbers")
        if dtype.names:
            return records.read(stream, dtype, math.prod(shape), fields)
        is_transposed = len(shape) > 1 and shape[-1] > 9 and shape[-1] > shape[-2]
        if len(shape) not in (2, 3) or shape[-1] < 3 or is_transposed:
            raise InputError(f"holds an array of shape {shape}; points need the shape (N, 3)")
        check_count(math.prod(shape[:-1]), bytes_left(stream) // (shape[-1] * dtype.itemsize))
    table = np.load(path).reshape(-1, shape[-1])
    others = {index: table[:, index] for index in range(3, shape[-1]) if fields and len(table)}
    return Cloud(np.ascontiguousarray(table[:, :3], float), named.name_columns(others))


def _write_npy(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    fields = named.within_doubles(named.flattened(named.numeric(cloud.fields, notes)), notes)
    with path.open("wb") as stream:
        np.save(stream, np.column_stack([cloud.points, *fields.values()]))
    if fields:
        notes.append(f"an array has no names; its columns are x, y, z, {', '.join(fields)}")
    return notes


def _read_bin(path: Path, fields: bool, columns: Columns | None) -> Cloud:
    """There is no header, so the values must show that the layout is the assumed one."""
    size = path.stat().st_size
    if columns and columns.override:
        names = columns.names
    else:
        names = _evident_layout(path) or (columns.names if columns else ())
    if not names:
        raise InputError(
            "is cut off, or not a KITTI scan (x, y, z and intensity as 32-bit floats); "
            "if it has other columns, name them all, such as: --columns x,y,z"
        )
    if size % (4 * len(names)):
        raise InputError(f"is cut off: its size is no multiple of a point's {4 * len(names)} bytes")
    dtype = np.dtype([(name, "<f4") for name in with_plain_axes(names)])
    with path.open("rb") as stream:
        return records.read(stream, dtype, size // dtype.itemsize, fields)


def _evident_layout(path: Path) -> tuple[str, ...]:
    values = np.fromfile(path, "<f4", min(path.stat().st_size // 4, _SAMPLE))
    for names in (_NUSCENES, _KITTI) if _is_nuscenes(path) else (_KITTI, _NUSCENES):
        rows = values[: len(values) // len(names) * len(names)].reshape(-1, len(names))
        rows = rows[np.isfinite(rows).all(axis=1)]
        if not len(rows) or (rows[:, 3:] < 0).any() or np.abs(rows).max() > _LARGEST:
            continue
        if "ring" in names and not named.is_whole(rows[:, 4], 0, 255):
            continue
        if _is_no_coordinate(rows[:, -1], rows[:, :3]) and not _has_other_period(
            values, len(names)
        ):
            return names
    return ()


def _is_nuscenes(path: Path) -> bool:
    return path.name.lower().endswith(".pcd.bin")


def _is_no_coordinate(last: np.ndarray, points: np.ndarray) -> bool:
    """With a wrong width the last column holds x, y and z in turn, and is like the others."""
    traits = (lambda v: v >= 0, lambda v: np.abs(v) <= 1, lambda v: v == np.rint(v))
    is_unlike = any(has(last).all() and has(points).mean() < _TELLING_SHARE for has in traits)
    return is_unlike or bool((last == last[0]).all())


def _has_other_period(values: np.ndarray, width: int) -> bool:
    """Whether rows of another width explain the values better."""
    ranks = np.unique(values, return_inverse=True)[1] + 0.0

    def explained(period: int) -> float:
        table = ranks[: len(ranks) // period * period].reshape(-1, period)
        return float(table.mean(axis=0).var() / (ranks.var() or 1))

    periods = [math.lcm(width, other) for other in (3, 4, 5, 7) if width % other]
    return any(
        explained(period) > explained(width) + _BETTER
        for period in periods
        if len(values) >= _FEWEST_ROWS * period
    )


def _write_bin(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    fields = named.numeric(cloud.fields, notes)
    singles = cloud.points.astype(np.float32)
    error = np.nanmax(np.abs(singles - cloud.points))
    if error > 1e-3:
        raise OutputError(
            f"KITTI's 32-bit floats would move these points by up to {error:.2g}; "
            "write .ply, .las or .e57"
        )
    intensity = named.take(fields, "intensity").get("intensity", np.zeros(len(singles)))
    if (lowest := intensity.min()) < 0:
        intensity = intensity.astype(float) - lowest
        notes.append(f"intensity is raised by {-lowest}, since KITTI's is never negative")
    extras = {"intensity": intensity.astype("f4")}
    if _is_nuscenes(path):
        has_rings = "ring" in fields and named.is_whole(fields["ring"], 0, 255)
        extras["ring"] = (fields.pop("ring") if has_rings else np.zeros(len(singles))).astype("f4")
    with path.open("wb") as stream:
        records.write_binary(stream, records.with_axes(singles, extras))
    return notes + named.left_out(fields)
