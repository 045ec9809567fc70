"""LAS and LAZ, through laspy."""

import copy
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.point.dims import OLD_LASPY_NAMES

from regpipe.errors import InputError
from regpipe.io import crs
from regpipe.io import fields as named
from regpipe.io.cloud import Cloud, Crs, Fields, bounds
from regpipe.io.guards import check_count

LIBRARY_ERRORS = (laspy.LaspyException, lazrs.LazrsError)

_LAS_CHUNK = 2**17  # points at a time: laspy copies the header for each read
_LAZ_CHUNK = 2_000_000  # enough of LAZ's 50,000-point chunks to keep many cores busy
_INDEXES = ("copc", "LAStools")  # records that describe where the points were


def read(path: Path, fields: bool) -> Cloud:
    layers = laspy.DecompressionSelection
    wanted = layers.all() if fields else layers.XY_RETURNS_CHANNEL | layers.Z
    with laspy.open(path, decompression_selection=wanted) as reader:
        header = reader.header
        count = header.point_count
        check_count(count, _room(path, header))
        cloud = Cloud(np.empty((count, 3)), crs=crs.from_las(header), native=header)
        step = _LAZ_CHUNK if header.are_points_compressed else _LAS_CHUNK
        names = list(header.point_format.dimension_names)[3:] if fields else []
        for start in range(0, count, step):
            chunk = reader.read_points(step)
            rows = slice(start, start + step)
            for axis, name in enumerate("XYZ"):
                scaled = chunk.array[name] * header.scales[axis]
                np.add(scaled, header.offsets[axis], out=cloud.points[rows, axis])
            for name in names:
                values = np.asarray(chunk[name])
                if start == 0:
                    cloud.fields[name] = np.empty((count, *values.shape[1:]), values.dtype)
                cloud.fields[name][rows] = values
    # Every LAS has all the standard fields, with zeros in those that were not measured.
    standard = [
        name for name in header.point_format.standard_dimension_names if name in cloud.fields
    ]
    unused = {name for name in standard if not cloud.fields[name].any()}
    for group in (named.COLOURS, named.BEAMS):
        unused -= set() if unused.issuperset(group) else set(group)
    cloud.fields = {name: values for name, values in cloud.fields.items() if name not in unused}
    if header.point_format.has_waveform_packet:
        cloud.unread.append("the waveforms")
    return cloud


def read_crs(path: Path) -> Crs | None:
    with laspy.open(path) as reader:
        return crs.from_las(reader.header)


def _room(path: Path, header: laspy.LasHeader) -> int:
    """How many points the file can hold."""
    size = path.stat().st_size
    if header.number_of_evlrs and size < header.start_of_first_evlr + 60 * header.number_of_evlrs:
        raise InputError("is cut off: the records after its points are missing")
    if not header.are_points_compressed or not header.point_count:
        return (size - header.offset_to_point_data) // header.point_format.size
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        try:
            settings = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
            return sum(count for count, _ in lazrs.read_chunk_table(stream, settings))
        except (lazrs.LazrsError, IndexError) as error:
            raise InputError("is cut off: the table at the end of a LAZ is missing") from error


def write(path: Path, cloud: Cloud) -> list[str]:
    notes: list[str] = []
    if isinstance(cloud.native, laspy.LasHeader):
        header, fields = copy.deepcopy(cloud.native), cloud.fields
        for records in (header.vlrs, header.evlrs or []):
            records[:] = [record for record in records if record.user_id not in _INDEXES]
        header.version = max(header.version, laspy.header.Version(1, 2))  # laspy writes no 1.0
        finest = header.scales.min()
    else:
        header, fields = _new_header(cloud, notes)
        finest = None
    header.generating_software = "regpipe"
    crs.put_in_las(header, cloud.crs)
    header.offsets, header.scales = _fitting_grid(cloud.points, finest, notes)

    options = {"do_compress": path.suffix.lower() == ".laz", "encoding_errors": "ignore"}
    with laspy.open(path, "w", header=header, **options) as writer:
        for start in range(0, len(cloud.points), _LAZ_CHUNK):
            rows = slice(start, start + _LAZ_CHUNK)
            steps = np.rint((cloud.points[rows] - header.offsets) / header.scales)
            chunk = laspy.ScaleAwarePointRecord.zeros(len(steps), header=header)
            chunk["X"], chunk["Y"], chunk["Z"] = steps.astype(np.int32).T
            for name, values in fields.items():
                chunk[name] = values[rows]
            writer.write_points(chunk)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
    return notes


def _fitting_grid(
    points: np.ndarray, source_step: float | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and scales: 1 mm at the coarsest, unless 32-bit integers cannot span the cloud."""
    low, high = bounds(points)
    size = float((high - low).max()) or 1.0
    step = min(1e-3, source_step or 10 ** (np.floor(np.log10(size)) - 6))
    while size / step > 4e9:
        step *= 10
    if step > 1.5e-3:
        notes.append(f"coordinates are rounded to {step:g}: LAS cannot span the cloud more finely")
    round_to = step * 10**6
    return np.rint((low + high) / 2 / round_to) * round_to, np.full(3, step)


def _new_header(cloud: Cloud, notes: list[str]) -> tuple[laspy.LasHeader, Fields]:
    """A header with a place for each field: a standard one if the values fit, else extra bytes."""
    others = named.flattened(named.numeric(cloud.fields, notes))
    fields = named.take_colours(others, np.uint16)
    header = laspy.LasHeader(version="1.4", point_format=7 if fields else 6)
    for name in ("return_number", "number_of_returns"):
        fields[name] = np.ones(len(cloud.points), np.uint8)  # zero is not a valid return
    for dimension in list(header.point_format.dimensions)[3:]:
        for name, values in named.take(others, dimension.name).items():
            if dimension.name == "gps_time":
                fields[name] = values
            elif named.is_whole(values, dimension.min, dimension.max):
                fields[name] = values.astype(dimension.dtype or np.uint8)
            else:
                others[f"{name}_exact"] = values
                notes.append(f"{name} does not fit LAS's own field, so it is in {name}_exact")
                if name == "intensity":
                    fields[name] = _stretched(values)
    normals = named.take(others, *named.NORMALS)
    others |= {f"Normal{name[1].upper()}": values for name, values in normals.items()}
    layout = header.point_format
    taken = [*named.AXES, *layout.dimension_names, *layout.dtype().names, *OLD_LASPY_NAMES]
    others = named.as_words(others, taken, length=29)  # of 32 bytes; a repeat gets a number
    header.add_extra_dims([laspy.ExtraBytesParams(n, values.dtype) for n, values in others.items()])
    return header, fields | others


def _stretched(values: np.ndarray) -> np.ndarray:
    """Over the 16 bits that viewers expect of an intensity."""
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    return np.rint((values - values.min()) / (np.ptp(values) or 1) * 65535).astype(np.uint16)
