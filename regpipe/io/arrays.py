"""Bare arrays: NumPy's .npy, and the .bin files of KITTI and nuScenes."""

import math
from pathlib import Path

import numpy as np

from regpipe.errors import InputError, OutputError
from regpipe.io import fields as named
from regpipe.io import records
from regpipe.io.cloud import Cloud, finite_rows
from regpipe.io.guards import bytes_left, check_count


def read(path: Path, fields: bool) -> Cloud:
    return _read_npy(path, fields) if path.suffix.lower() == ".npy" else _read_bin(path, fields)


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
            return records.read_binary(stream, dtype, math.prod(shape), fields)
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


def _read_bin(path: Path, fields: bool) -> Cloud:
    """There is no header, so the values must show that the layout is the assumed one."""
    size = path.stat().st_size
    start = np.fromfile(path, "<f4", min(size // 4, 20_000))
    layouts = [["intensity"], ["intensity", "ring"]]  # KITTI, nuScenes
    for extra in layouts[::-1] if path.name.lower().endswith(".pcd.bin") else layouts:
        width = 3 + len(extra)
        rows = finite_rows(start[: len(start) // width * width].reshape(-1, width))
        if not len(rows) or (rows[:, 3:] < 0).any() or np.abs(rows).max() > 1e9:
            continue
        if "ring" in extra and not named.is_whole(rows[:, 4], 0, 255):
            continue
        if size % (4 * width):
            raise InputError(f"is cut off: its size is no multiple of a point's {4 * width} bytes")
        dtype = np.dtype([(name, "<f4") for name in (*named.AXES, *extra)])
        with path.open("rb") as stream:
            return records.read_binary(stream, dtype, size // dtype.itemsize, fields)
    raise InputError("is cut off, or not a KITTI scan (x, y, z and intensity as 32-bit floats)")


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
    with path.open("wb") as stream:
        records.write_binary(stream, records.with_axes(singles, {"i": intensity.astype("f4")}))
    return notes + named.left_out(fields)
