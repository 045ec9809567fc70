"""Reference systems in LAS headers, where they are WKT text, GeoTIFF keys, or both."""

import re
from typing import Any

from regpipe.io.cloud import Crs

_USER_ID = "LASF_Projection"
_WKT_RECORD = 2112
_MODEL_KEY, _GEOGRAPHIC_KEY, _PROJECTED_KEY, _VERTICAL_KEY = 1024, 2048, 3072, 4096
_GEOGRAPHIC_MODEL = 2
_EPSG_CODES = range(1024, 32767)


def from_wkt(wkt: str) -> Crs | None:
    in_degrees = bool(re.search(r"GEOG(CS|CRS)\[", wkt)) and not re.search(r"PROJ(CS|CRS)\[", wkt)
    return Crs(wkt, (), in_degrees) if wkt.strip(" '\"\0\n") else None


def from_las(header: Any) -> Crs | None:
    records = [r for r in (*header.vlrs, *(header.evlrs or ())) if r.user_id == _USER_ID]
    crs = from_wkt(next((r.string for r in records if hasattr(r, "string")), ""))
    geo_keys = tuple(r for r in records if r.record_id > _WKT_RECORD)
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

    vertical = keys.get(_VERTICAL_KEY, 0)
    for code in (f"EPSG:{horizontal}+{vertical}", f"EPSG:{horizontal}"):
        try:
            return pyproj.CRS(code).to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:
            continue
    return ""


def put_in_las(header: Any, crs: Crs | None) -> None:
    """Replace the header's system. Point formats from 6 on need WKT, and WKT needs LAS 1.4."""
    import laspy

    for records in (header.vlrs, header.evlrs or []):
        records[:] = [r for r in records if r.user_id not in (_USER_ID, "liblas")]
    header.global_encoding.wkt = is_modern = header.point_format.id >= 6
    if crs is None:
        return
    wkt = as_wkt(crs) if is_modern else crs.wkt
    uses_keys = bool(crs.geo_keys) and not (is_modern and wkt)
    header.global_encoding.wkt = not uses_keys
    if uses_keys:
        header.vlrs.extend(crs.geo_keys)
    else:
        header.version = max(header.version, laspy.header.Version(1, 4))
    if wkt:
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))


def _values(records: tuple[Any, ...]) -> dict[int, int]:
    return {key.id: key.value_offset for r in records for key in getattr(r, "geo_keys", ())}
