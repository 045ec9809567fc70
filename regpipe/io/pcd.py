"""PCD, the Point Cloud Library's format: ASCII, binary or compressed."""

import re
import struct
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io import fields as named
from regpipe.io import poses, precision, records
from regpipe.io.cloud import Cloud, Fields, Station
from regpipe.io.guards import bytes_left, check_count, check_last_line, undercounted

_PADDING = re.compile(r"_(_\d+)?")  # repeats of the name have been numbered
_NORMALS = ("normal_x", "normal_y", "normal_z")
_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}
_WHOLE_ALPHA = 0x4A  # in the files of PCL's tutorials, which makes floats such as 4.2108e+06
_LZF_BEST_RATIO = 88  # three bytes stand for at most 264
_NO_VIEWPOINT = (0, 0, 0, 1, 0, 0, 0)


class _Grid(NamedTuple):
    width: int
    height: int
    viewpoint: tuple[float, ...] = _NO_VIEWPOINT


def read(path: Path, fields: bool) -> Cloud:
    with path.open("rb") as stream:
        header = _read_header(stream)
        dtype = _dtype(header)
        width, height = (int(header.get(key, ["1"])[0]) for key in ("WIDTH", "HEIGHT"))
        grid = _Grid(width, height)
        count = int(header["POINTS"][0]) if "POINTS" in header else width * height
        match header["DATA"]:
            case ["ascii"]:
                check_last_line(path)
                cloud = records.read(stream, dtype, count, fields, is_ascii=True)
                if records.has_more(stream):
                    raise undercounted(count)
            case ["binary"]:
                cloud = records.read(stream, dtype, count, fields)
                records.check_no_surplus(stream, count, bytes_left(stream) // dtype.itemsize)
            case ["binary_compressed"]:
                cloud = _read_compressed(stream, dtype, count, fields)
            case other:
                raise InputError(f"is cut off or damaged at the line 'DATA {' '.join(other)}'")
    if fields and count:
        cloud.fields = _unpacked(cloud.fields, is_ascii=header["DATA"] == ["ascii"])
        cloud.native = grid
        view = [float(number) for number in header.get("VIEWPOINT", [])]
        if len(view) == 7:
            cloud.stations = [Station("", count, poses.to_matrix(view[:3], view[3:]))]
            cloud.native = grid._replace(viewpoint=tuple(view))
    return cloud


def _read_header(stream: IO[bytes]) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    while "DATA" not in header and stream.tell() < 2**20 and (line := stream.readline(2**16)):
        if words := line.decode("utf-8-sig", errors="replace").split():
            header[words[0].upper()] = words[1:]
    for key in ("FIELDS", "SIZE", "TYPE", "DATA"):
        if key not in header:
            raise InputError(f"is cut off or not a PCD file: its header has no {key} line")
    return header


def _dtype(header: dict[str, list[str]]) -> np.dtype:
    names = named.unique_names(header["FIELDS"], taken=())
    counts = [int(count) for count in header.get("COUNT", ["1"] * len(names))]
    if {len(header["TYPE"]), len(header["SIZE"]), len(counts)} != {len(names)}:
        raise InputError("is damaged: its FIELDS, SIZE, TYPE and COUNT lines differ in length")
    columns = zip(names, header["TYPE"], header["SIZE"], counts, strict=True)
    return np.dtype(
        [
            (name, f"<{kind.lower()}{size}", (n,) if n != 1 else ())
            for name, kind, size, n in columns
        ]
    )


def _read_compressed(stream: IO[bytes], dtype: np.dtype, count: int, fields: bool) -> Cloud:
    import lzf

    check_count(count, (bytes_left(stream) - 8) * _LZF_BEST_RATIO // dtype.itemsize)
    packed_size, size = struct.unpack("<II", stream.read(8))
    if packed_size > bytes_left(stream):
        raise InputError("is cut off in its compressed data")
    check_count(count, size // dtype.itemsize)
    if size // dtype.itemsize > count:
        raise undercounted(count, f"{size // dtype.itemsize:,}")
    data = lzf.decompress(stream.read(packed_size), count * dtype.itemsize) if count else b""
    if data is None or len(data) != count * dtype.itemsize:
        raise InputError("is cut off or damaged: its data does not unpack to the stated size")
    columns = {  # stored one field after another
        name: np.frombuffer(data, kind, count, offset * count)
        for name, (kind, offset, *_) in (dtype.fields or {}).items()
    }
    points = np.stack([columns.pop(name) for name in records.find_axes(dtype)], 1, dtype=float)
    return Cloud(points, columns if fields else {}, is_single=records.is_single(dtype))


def _colour_bits(values: np.ndarray, is_ascii: bool) -> np.ndarray:
    """A packed colour is the bits of its number, even of a float that happens to be whole.

    Some writers of text call the field a float and print the bits as an integer. Such integers
    differ in the byte that a float keeps for alpha, or are no float at all.
    """
    singles = values.astype("f4")
    bits = singles.view("u4")
    if values.dtype.kind != "f":
        return values.astype("u4")
    if is_ascii and values.max() >= 1 and named.is_whole(values, 0, 2**32 - 1):
        is_float = (singles == values).all() and (bits >> _SHIFTS["alpha"] == _WHOLE_ALPHA).all()
        return bits if is_float else values.astype("u4")
    return bits


def _unpacked(stored: Fields, is_ascii: bool) -> Fields:
    """Without padding, and with the packed colour split into channels."""
    fields: Fields = {}
    for name, values in stored.items():
        if name in ("rgb", "rgba") and values.ndim == 1:
            bits = _colour_bits(values, is_ascii)
            for channel in _SHIFTS if name == "rgba" else named.COLOURS:
                fields[channel] = (bits >> _SHIFTS[channel]).astype(np.uint8)
        elif not _PADDING.fullmatch(name):
            fields[name] = values
    return fields


def _packed(fields: Fields) -> Fields:
    """Remove the colours from `fields` and return them as PCL's one field."""
    channels = named.take_colours(fields)
    if not channels:
        return {}
    if "alpha" in fields and fields["alpha"].dtype == np.uint8:
        channels["alpha"] = fields.pop("alpha")
    bits = np.bitwise_or.reduce([c.astype("u4") << _SHIFTS[name] for name, c in channels.items()])
    return {"rgba": bits} if "alpha" in channels else {"rgb": bits.view("f4")}


def write(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    fields = named.numeric(cloud.fields, notes)
    points = cloud.points
    if precision.fits_single(points, cloud.is_single):
        points = points.astype(np.float32)
    else:
        notes.append(precision.NEEDS_DOUBLES.format(error=precision.single_error(points)))
    normals = named.take(fields, *named.NORMALS).values()
    # Open3D reads normals only in the type of the points.
    known = {
        name: values.astype(points.dtype) for name, values in zip(_NORMALS, normals, strict=False)
    }
    known |= _packed(fields) | named.take(fields, "intensity")
    columns = records.with_axes(points, named.as_words(known | fields))

    grid = cloud.native
    if not isinstance(grid, _Grid) or grid.width * grid.height != len(points):
        grid = _Grid(len(points), 1)
    if cloud.is_moved and grid.viewpoint != _NO_VIEWPOINT:
        notes.append("left out: the viewpoint, by which viewers would move the points again")
        grid = grid._replace(viewpoint=_NO_VIEWPOINT)
    header: dict[str, list] = {
        "VERSION": ["0.7"],
        "FIELDS": list(columns),
        "SIZE": [values.itemsize for values in columns.values()],
        "TYPE": [values.dtype.kind.upper() for values in columns.values()],
        "COUNT": [values[0].size for values in columns.values()],
        "WIDTH": [grid.width],
        "HEIGHT": [grid.height],
        "VIEWPOINT": list(grid.viewpoint),
        "POINTS": [len(points)],
        "DATA": ["binary"],
    }
    with path.open("wb") as stream:
        for key, words in header.items():
            stream.write(" ".join([key, *map(str, words)]).encode() + b"\n")
        records.write_binary(stream, columns)
    return notes
