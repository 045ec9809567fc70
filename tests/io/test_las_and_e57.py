import laspy
import numpy as np
import pye57
import pyproj
import pytest
from pye57 import libe57

from regpipe.geometry.transforms import rigid, transform_points
from regpipe.io import Cloud, load_scan, read_cloud, read_points, write_cloud, write_moved


def save_las(path, points, point_format=3, epsg=None):
    """A LAS with a value in every field, a scaled extra field and a record of its own."""
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.full(3, 0.01), points[0].round()
    header.add_extra_dim(laspy.ExtraBytesParams("Echo width", "u2", scales=[0.1], offsets=[0]))
    header.vlrs.append(laspy.VLR("someone", 7, record_data=b"kept"))
    if epsg:
        header.add_crs(pyproj.CRS(epsg))
    las, rng = laspy.LasData(header), np.random.default_rng(0)
    las.xyz = points
    for field in list(header.point_format.standard_dimensions)[3:]:
        las[field.name] = rng.integers(0, int(min(field.max, 65535)) + 1, len(points))
    las["Echo width"] = np.arange(len(points)) / 10
    las.write(path)
    return path


@pytest.mark.parametrize("source_format", [1, 3, 6, 8])
@pytest.mark.parametrize("target_format", [1, 6])  # GeoTIFF keys, and WKT
def test_las_keeps_every_field_and_takes_the_targets_system(
    tmp_path, cloud, to_map, source_format, target_format
):
    source = save_las(tmp_path / "a.las", cloud.points, source_format, epsg=2154)
    target = save_las(tmp_path / "b.laz", cloud.points, target_format, epsg=32633)
    assert write_moved(source, to_map, tmp_path / "c.laz", target) == []
    before, after = laspy.read(source), laspy.read(tmp_path / "c.laz")
    np.testing.assert_allclose(after.xyz, transform_points(to_map, before.xyz), rtol=0, atol=5.1e-4)
    np.testing.assert_allclose(after.header.mins, after.xyz.min(axis=0), rtol=0, atol=1e-6)
    for name in list(before.point_format.dimension_names)[3:]:
        np.testing.assert_array_equal(after[name], before[name])
    assert after.header.parse_crs().to_epsg() == 32633
    assert after.header.global_encoding.wkt == (6 in (target_format, min(source_format, 6)))
    assert after.header.vlrs.get_by_id("someone")[0].record_data == b"kept"


def test_the_sources_system_stays_only_while_the_points_stay_on_site(tmp_path, cloud, to_map):
    source = save_las(tmp_path / "a.las", cloud.points, epsg=32633)
    nudge = rigid(np.eye(3), np.array([2.0, 1, 0]))
    assert write_moved(source, nudge, tmp_path / "b.las") == []
    assert laspy.read(tmp_path / "b.las").header.parse_crs().to_epsg() == 32633
    write_moved(source, nudge, tmp_path / "b.e57")
    assert "UTM zone 33N" in read_cloud(tmp_path / "b.e57").crs.wkt
    assert "reference system" in write_moved(source, nudge, tmp_path / "b.ply")[0]
    assert "reference system" in write_moved(source, to_map, tmp_path / "b.las")[0]
    assert laspy.read(tmp_path / "b.las").header.parse_crs() is None


def test_las_1_0_with_an_accent_in_its_header(tmp_path, save, cloud):
    data = bytearray(save_las(tmp_path / "a.las", cloud.points, point_format=1).read_bytes())
    data[25:30] = b"\0H\xf6he"  # the minor version, then the system's name
    assert write_moved(save("a.las", data), np.eye(4), tmp_path / "b.las") == []
    np.testing.assert_allclose(read_points(tmp_path / "b.las"), cloud.points, atol=0.0051)


def test_16_bit_colours_are_viewable_and_not_lost_in_a_ply(tmp_path, cloud):
    source = save_las(tmp_path / "a.las", cloud.points)
    write_moved(source, np.eye(4), tmp_path / "b.ply")
    fields, red = read_cloud(tmp_path / "b.ply").fields, laspy.read(source).red
    np.testing.assert_array_equal(fields["red"], np.rint(red / 257))
    np.testing.assert_array_equal(fields["red_exact"], red)


def test_values_that_do_not_fit_las_go_to_extra_fields(tmp_path, cloud):
    values = np.linspace(-1, 1, 50)
    fields = {"scalar_Intensity": values, "scalar_Classification": np.full(50, 6.0), "X": values}
    notes = write_cloud(tmp_path / "a.las", Cloud(cloud.points / 1000, fields))
    las = laspy.read(tmp_path / "a.las")
    assert "intensity_exact" in notes[0] and set(las.classification) == {6}
    assert las.intensity[[0, -1]].tolist() == [0, 65535]
    np.testing.assert_array_equal([las["intensity_exact"], las["X_2"]], [values, values])
    np.testing.assert_allclose(las.xyz, cloud.points / 1000, rtol=0, atol=1e-7)


def test_a_las_that_declares_degrees_is_read_but_not_registered(tmp_path, cloud, refusal):
    path = save_las(tmp_path / "a.las", cloud.points, epsg=4326)
    assert len(read_points(path)) == 50
    assert "project them" in refusal(path, load_scan)


def test_e57_scans_are_posed_and_stay_separate(tmp_path, cloud, to_map):
    scan = {f"cartesian{axis}": values for axis, values in zip("XYZ", cloud.points.T, strict=True)}
    state = (np.arange(50) == 0).astype("b")
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": state}, name="hall")
        pose = {"rotation": np.array([0.0, 0, 0, 1]), "translation": np.array([10.0, 0, 0])}
        file.write_scan_raw(scan | {"intensity": np.full(50, 0.5)}, name="yard", **pose)
    expected = np.vstack([cloud.points[1:], cloud.points * [-1, -1, 1] + [10, 0, 0]])
    np.testing.assert_allclose(read_points(tmp_path / "a.e57"), expected, atol=1e-5)

    assert write_moved(tmp_path / "a.e57", to_map, tmp_path / "b.e57") == []
    with pye57.E57(str(tmp_path / "b.e57")) as file:
        assert file.get_header(1)["name"].value() == "yard"
        np.testing.assert_allclose(file.scan_position(1)[0], (to_map @ [10, 0, 0, 1])[:3])
        second = file.read_scan(1, intensity=True, ignore_missing_fields=True)
    moved = transform_points(to_map, expected[49:])
    np.testing.assert_allclose(second["cartesianX"], moved[:, 0], rtol=0, atol=1e-5)
    assert set(second["intensity"]) == {0.5}

    assert "scanner positions" in write_moved(tmp_path / "a.e57", to_map, tmp_path / "b.ply")[0]
    assert read_cloud(tmp_path / "b.ply").fields["scan_index"].tolist() == [0] * 50 + [1] * 50


def test_e57_with_spherical_coordinates(tmp_path):
    values = {"sphericalRange": 2.0, "sphericalAzimuth": np.pi / 2, "sphericalElevation": np.pi / 6}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image = file.image_file
        layout, scan = libe57.StructureNode(image), libe57.StructureNode(image)
        for name in values:
            layout.set(name, libe57.FloatNode(image, 0.0))
        points = libe57.CompressedVectorNode(image, layout, libe57.VectorNode(image, True))
        scan.set("points", points)
        file.data3d.append(scan)
        arrays, buffers = file.make_buffers(values, 1)
        for name, value in values.items():
            arrays[name][0] = value
        writer = points.writer(buffers)
        writer.write(1)
        writer.close()
    np.testing.assert_allclose(read_points(tmp_path / "a.e57"), [[0, 3**0.5, 1]], atol=1e-12)
