import os

import laspy
import numpy as np
import pye57
import pyproj
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

from regpipe.io import Cloud, crs, read_cloud, write_cloud, write_moved, write_points
from regpipe.io.formats import open_stream, write_stream
from regpipe.io.merged import Part, merge
from regpipe.io.stream import Stream

POINTS = np.random.default_rng(0).uniform(0, 50, (30, 3)).round(2)
FEET = {1024: 1, 3072: 32618, 3076: 9003, 4099: 9003}  # a system whose own unit is the metre
OWN_PROJECTION = {1024: 1, 3072: 32767, 3075: 1, 3076: 9002}


@pytest.fixture
def las(tmp_path):
    def las(name="a.las", point_format=1, keys=None, records=(), encoding=0, **fields):
        data = laspy.create(point_format=point_format)
        data.header.global_encoding.value = encoding
        data.vlrs.extend(records)
        if keys:
            directory = GeoKeyDirectoryVlr()
            directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, code) for key, code in keys.items()]
            directory.geo_keys_header.number_of_keys = len(keys)
            data.vlrs.append(directory)
        data.xyz = POINTS
        for field, value in fields.items():
            data[field] = np.full(len(POINTS), value)
        data.write(tmp_path / name)
        return tmp_path / name

    return las


def merged(*paths):
    out = paths[0].with_name("merged.las")
    stream, notes = merge([Part(i, "", open_stream(p), np.eye(4)) for i, p in enumerate(paths)])
    notes += write_stream(out, stream)
    return laspy.read(out), notes


def geo_keys(data):
    return {k.id: k.value_offset for r in data.vlrs.get("GeoKeyDirectoryVlr") for k in r.geo_keys}


def test_no_record_of_the_old_system_survives_a_target(las, tmp_path):
    old = pyproj.CRS(2154)
    records = [laspy.VLR("PDAL", 4225, record_data=old.to_json().encode())]
    records += [laspy.VLR("LASF_Projection", 4224, record_data=old.to_wkt().encode())]
    source, target = las(point_format=6, records=records), las("b.las", keys={3072: 32633})
    assert pyproj.CRS(read_cloud(source).crs.wkt).to_epsg() == 2154
    write_moved(source, np.eye(4), tmp_path / "c.las", target)
    out = laspy.read(tmp_path / "c.las")
    assert [record.record_id for record in out.vlrs] == [2112]
    assert out.header.parse_crs().to_epsg() == 32633


def test_feet_stay_feet(las, tmp_path):
    source = las(keys=FEET)
    write_points(tmp_path / "a.ply", POINTS)
    write_moved(tmp_path / "a.ply", np.eye(4), tmp_path / "b.las", source)
    write_moved(source, np.eye(4), tmp_path / "b.e57")
    systems = [merged(source, source)[0].header.parse_crs()]
    systems += [pyproj.CRS(read_cloud(tmp_path / name).crs.wkt) for name in ("b.las", "b.e57")]
    for system in systems:
        assert [axis.unit_name for axis in system.axis_info] == ["US survey foot"] * 3
        to_metres = pyproj.Transformer.from_crs(system.sub_crs_list[0], 32618)
        np.testing.assert_allclose(to_metres.transform(1_640_416.667, 3937), (500_000, 1200))


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({3072: 32618, 4096: 5703, 4099: 9002}, ("metre", "foot")),
        ({3072: 32618, 4099: 9001}, ("metre", None)),
        (OWN_PROJECTION, ("foot", None)),
    ],
)
def test_the_units_that_keys_state(las, keys, units):
    assert crs.units(read_cloud(las(keys=keys)).crs) == units


def test_keys_without_a_code_get_a_point_format_that_allows_them(las, tmp_path):
    target = las(keys=OWN_PROJECTION)
    write_moved(las("b.las", 6, scan_angle=2500), np.eye(4), tmp_path / "c.las", target)
    for out in (merged(target, target)[0], laspy.read(tmp_path / "c.las")):
        assert out.point_format.id == 1 and not out.header.global_encoding.wkt
        assert geo_keys(out) == OWN_PROJECTION
    assert set(out.scan_angle_rank) == {15}


def test_a_merge_keeps_the_time_type_the_angle_and_near_infrared(las):
    old = las(encoding=1, gps_time=2.5e8, scan_angle_rank=-15)
    new = las("b.las", 8, encoding=1, gps_time=2.6e8, scan_angle=1000, nir=700)
    out, _ = merged(old, new)
    assert out.header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    assert list(out.point_format.extra_dimension_names) == ["scan_index"]
    assert out.scan_angle[[0, -1]].tolist() == [-2500, 1000] and out.nir[-1] == 700
    assert set(merged(old, old)[0].scan_angle) == {-2500}
    assert "adjusted standard time in only some" in merged(old, las("c.las", gps_time=5.0))[1][-1]


def test_nothing_points_to_waveforms_that_were_left_out(las, tmp_path):
    descriptor = laspy.VLR("LASF_Spec", 100, record_data=bytes(26))
    source = las(point_format=4, records=[descriptor], encoding=0b101, wavepacket_index=1)
    assert write_moved(source, np.eye(4), tmp_path / "b.las") == ["left out: the waveforms"]
    out = laspy.read(tmp_path / "b.las")
    assert out.header.global_encoding.value == 1 and not out.vlrs and not out.wavepacket_index.any()


def test_e57_states_its_bounds_and_limits(tmp_path):
    fields = {"intensity": np.linspace(0.25, 0.75, 30, dtype="f4")}
    fields["rowIndex"], fields["columnIndex"] = np.divmod(np.arange(30), 5)
    write_cloud(tmp_path / "a.e57", Cloud(POINTS, fields))
    with pye57.E57(str(tmp_path / "a.e57")) as file:
        scan = file.get_header(0)
        assert (scan.xMinimum, scan.zMaximum) == (POINTS[:, 0].min(), POINTS[:, 2].max())
        assert (scan.rowMaximum, scan.columnMaximum) == (5, 4)
        assert (scan.intensityMinimum, scan.intensityMaximum) == (0.25, 0.75)
        prototype = pye57.libe57.StructureNode(scan.points.prototype())
        assert pye57.libe57.FloatNode(prototype.get("intensity")).maximum() == 0.75


def test_e57_with_a_latin_1_name(tmp_path):
    name = os.fsdecode(b"H\xf6he")
    stream, _ = merge([Part(0, name, Stream.of(Cloud(POINTS)), np.eye(4))], as_stations=True)
    write_stream(tmp_path / f"{name}.e57", stream)
    cloud = read_cloud(tmp_path / f"{name}.e57")
    np.testing.assert_array_equal(cloud.points, POINTS)
    assert cloud.stations[0].name == "H\ufffdhe"
