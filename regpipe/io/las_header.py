"""The header of a LAS that is about to be written, and the place of each field in it."""

import copy

import laspy
import numpy as np
from laspy.point.dims import OLD_LASPY_NAMES

from regpipe.io import crs, records
from regpipe.io import fields as named
from regpipe.io.cloud import Cloud, Fields
from regpipe.io.stream import Chunk

# These point into the waveforms, which are not carried over.
WAVES = ("wavepacket_index", "wavepacket_offset", "wavepacket_size", "return_point_wave_location")

_INDEXES = ("copc", "LAStools")  # records that describe where the points were
_WAVE_RECORDS = {("LASF_Spec", number) for number in (*range(100, 355), 65535)}
_NAME_LENGTH = 29  # of 32 bytes; a repeat gets a number


def can_keep(cloud: Cloud) -> bool:
    """Whether the source's header will do. Point formats from 6 on cannot hold GeoTIFF keys."""
    header = cloud.native
    return isinstance(header, laspy.LasHeader) and not (
        header.point_format.id >= 6 and crs.needs_geo_keys(cloud.crs)
    )


def kept(cloud: Cloud, fields: Fields) -> laspy.LasHeader:
    """The source's header, without what the output no longer has, and with its added fields."""
    header = copy.deepcopy(cloud.native)
    for listed in (header.vlrs, header.evlrs or []):
        listed[:] = [
            record
            for record in listed
            if record.user_id not in _INDEXES
            and (record.user_id, record.record_id) not in _WAVE_RECORDS
        ]
    header.global_encoding.value &= ~0b110  # waveforms in this file, or beside it
    header.start_of_waveform_data_packet_record = 0
    header.version = max(header.version, laspy.header.Version(1, 2))  # laspy writes no 1.0
    if fields.keys() - set(header.point_format.dimension_names):
        _make_room(header, fields)
    return header


def _make_room(header: laspy.LasHeader, fields: Fields) -> None:
    """Extra bytes for each added field, also for one that took the name of the source's own."""
    for old in list(header.point_format.extra_dimensions):
        as_read = np.dtype(float) if old.is_scaled else old.dtype.base
        if old.name not in fields or fields[old.name].dtype != as_read:
            header.remove_extra_dims([old.name])
    added = {n: v for n, v in fields.items() if n not in header.point_format.dimension_names}
    header.add_extra_dims([laspy.ExtraBytesParams(n, values.dtype) for n, values in added.items()])


def new(cloud: Cloud, outline: Chunk) -> laspy.LasHeader:
    """A header with a place for each field: a standard one if the values fit, else extra bytes."""
    has_colours = bool(named.find(outline.fields, *named.COLOURS))
    if crs.needs_geo_keys(cloud.crs):
        point_format = 3 if has_colours else 1
    else:
        point_format = 8 if named.find(outline.fields, "nir") else 7 if has_colours else 6
    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.global_encoding.gps_time_type = laspy.header.GpsTimeType(cloud.has_adjusted_time)
    standard = {*named.AXES, *header.point_format.dimension_names}
    extras = {n: v for n, v in columns(outline, header, []).items() if n not in standard}
    header.add_extra_dims([laspy.ExtraBytesParams(n, values.dtype) for n, values in extras.items()])
    return header


def columns(chunk: Chunk, header: laspy.LasHeader, notes: list[str]) -> Fields:
    """The points and fields under the names that they have in a new header."""
    layout = laspy.PointFormat(header.point_format.id)
    others = named.flattened(named.numeric(chunk.fields, notes))
    fields = named.take_colours(others, np.uint16)
    if layout.id >= 6:
        others = named.with_scan_angle(others)
    elif "scan_angle" in others:
        others.setdefault("scan_angle_rank", np.rint(others["scan_angle"] * named.ANGLE_STEP))
    for name in ("return_number", "number_of_returns"):
        fields[name] = np.ones(len(chunk.points), np.uint8)  # zero is not a valid return
    standard = list(layout.dimensions)[3:]
    for dimension in standard:
        for name, values in named.take(others, dimension.name).items():
            if name == "gps_time":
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
    taken = [*named.AXES, *layout.dimension_names, *layout.dtype().names, *OLD_LASPY_NAMES]
    # Zeros for the rest, so that a flag which is first set late in a file changes no layout.
    zeros = {d.name: np.zeros(len(chunk.points), d.dtype or np.uint8) for d in standard}
    extras = named.as_words(others, taken, _NAME_LENGTH)
    return records.with_axes(chunk.points, zeros | fields | extras)


def _stretched(values: np.ndarray) -> np.ndarray:
    """Over the 16 bits that viewers expect of an intensity."""
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    return np.rint((values - values.min()) / (np.ptp(values) or 1) * 65535).astype(np.uint16)
