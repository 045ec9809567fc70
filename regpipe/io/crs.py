"""Reference systems in LAS headers, where they are WKT text, GeoTIFF keys, or both."""

import re
from contextlib import suppress
from typing import Any

from regpipe.io.cloud import Crs

_USER_ID = "LASF_Projection"
_PROJJSON = ("PDAL", 4225)  # PDAL believes this record before all others
_KEY_RECORDS = range(34735, 34738)
_WKT2_RECORD = 4224
_MODEL_KEY, _GEOGRAPHIC_KEY, _PROJECTED_KEY, _VERTICAL_KEY = 1024, 2048, 3072, 4096
_UNIT_KEY, _VERTICAL_UNIT_KEY = 3076, 4099
_GEOGRAPHIC_MODEL = 2
_EPSG_CODES = range(1024, 32767)
_METRE = "9001"
_UNKNOWN_HEIGHT = 'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'


def from_wkt(wkt: str) -> Crs | None:
    in_degrees = bool(re.search(r"GEOG(CS|CRS)\[", wkt)) and not re.search(r"PROJ(CS|CRS)\[", wkt)
    return Crs(wkt, (), in_degrees) if wkt.strip(" '\"\0\n") else None


def from_las(header: Any) -> Crs | None:
    records = [r for r in (*header.vlrs, *(header.evlrs or ())) if r.user_id == _USER_ID]
    texts = [r.string for r in records if hasattr(r, "string")]
    texts += [
        r.record_data.decode(errors="replace") for r in records if r.record_id == _WKT2_RECORD
    ]
    crs = next(filter(None, (from_wkt(text.rstrip("\0")) for text in texts)), None)
    geo_keys = tuple(r for r in records if r.record_id in _KEY_RECORDS)
    if not (keys := _values(geo_keys)):
        return crs
    crs = crs or Crs(in_degrees=keys.get(_MODEL_KEY) == _GEOGRAPHIC_MODEL)
    return crs._replace(geo_keys=geo_keys)


def as_wkt(crs: Crs) -> str:
    """The system as WKT; empty for GeoTIFF keys that give no known EPSG code."""
    keys = _values(crs.geo_keys)
    horizontal = keys.get(_GEOGRAPHIC_KEY if crs.in_degrees else _PROJECTED_KEY, 0)
    if crs.wkt or horizontal not in _EPSG_CODES:
        return crs.wkt
    import pyproj

    try:
        system = _in_unit(pyproj.CRS.from_epsg(horizontal), keys.get(_UNIT_KEY))
        if height := _height_system(keys, system):
            system = pyproj.crs.CompoundCRS(f"{system.name} + {height.name}", [system, height])
        return system.to_wkt("WKT1_GDAL") or ""
    except pyproj.exceptions.CRSError, KeyError:  # an unknown code
        return ""


def _in_unit(system: Any, code: int | None) -> Any:
    """The same system, with its lengths in the unit that has this EPSG code."""
    import pyproj

    if not code or system.is_geographic or system.axis_info[0].unit_code == str(code):
        return system
    unit = _lengths()[code]
    described = system.to_json_dict()
    described.pop("id", None)  # The code stands for the system in its own unit.
    described["name"] += f" ({unit.name})"
    for axis in described["coordinate_system"]["axis"]:
        axis["unit"] = {
            "type": "LinearUnit",
            "name": unit.name,
            "conversion_factor": unit.conv_factor,
        }
        axis["unit"]["id"] = {"authority": "EPSG", "code": code}
    return pyproj.CRS.from_json_dict(described)


def _height_system(keys: dict[int, int], horizontal: Any) -> Any:
    """The system of z, if the keys name one or give it a unit that is not plain metres."""
    import pyproj

    unit = keys.get(_VERTICAL_UNIT_KEY)
    with suppress(pyproj.exceptions.CRSError):
        if (system := pyproj.CRS.from_epsg(keys.get(_VERTICAL_KEY, 0))).is_vertical:
            return _in_unit(system, unit)
    if not unit or str(unit) == horizontal.axis_info[0].unit_code == _METRE:
        return None
    return _in_unit(pyproj.CRS(_UNKNOWN_HEIGHT), unit)


def units(crs: Crs) -> tuple[str | None, str | None]:
    """The names of the unit of x and y and the unit of z, as far as they are stated."""
    import pyproj

    with suppress(pyproj.exceptions.CRSError, IndexError):
        axes = [axis.unit_name for axis in pyproj.CRS(as_wkt(crs)).axis_info]
        return axes[0], axes[2] if len(axes) > 2 else None
    keys, known = _values(crs.geo_keys), {code: unit.name for code, unit in _lengths().items()}
    return known.get(keys.get(_UNIT_KEY, 0)), known.get(keys.get(_VERTICAL_UNIT_KEY, 0))


def unit_length(name: str | None) -> float | None:
    """In metres."""
    return next((unit.conv_factor for unit in _lengths().values() if unit.name == name), None)


def _lengths() -> dict[int, Any]:
    """The units of length by their EPSG codes."""
    import pyproj

    return {int(u.code): u for u in pyproj.database.get_units_map("EPSG", "linear").values()}


def needs_geo_keys(crs: Crs | None) -> bool:
    """Whether only GeoTIFF keys can state the system."""
    return crs is not None and bool(crs.geo_keys) and not as_wkt(crs)


def put_in_las(header: Any, crs: Crs | None) -> None:
    """Replace the header's system. Point formats from 6 on need WKT, and WKT needs LAS 1.4."""
    import laspy

    for records in (header.vlrs, header.evlrs or []):
        records[:] = [r for r in records if not _states_a_system(r)]
    header.global_encoding.wkt = is_modern = header.point_format.id >= 6
    if crs is None:
        return
    wkt = as_wkt(crs) if is_modern else crs.wkt
    uses_keys = bool(crs.geo_keys) and not is_modern
    header.global_encoding.wkt = not uses_keys
    if uses_keys:
        header.vlrs.extend(crs.geo_keys)
    else:
        header.version = max(header.version, laspy.header.Version(1, 4))
    if wkt:
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))


def _states_a_system(record: Any) -> bool:
    return record.user_id in (_USER_ID, "liblas") or (record.user_id, record.record_id) == _PROJJSON


def _values(records: tuple[Any, ...]) -> dict[int, int]:
    return {key.id: key.value_offset for r in records for key in getattr(r, "geo_keys", ())}
