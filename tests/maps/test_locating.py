import laspy
import numpy as np
import pyproj
import pytest

import regpipe
from regpipe.geometry.motion_model import about_z
from regpipe.geometry.transforms import invert, rigid, rms_distance, transform_points
from regpipe.io import read_cloud, write_moved

FAR = np.array([500_000.0, 5_400_000, 100])


def assert_at(result, truth, points, tolerance=0.03):
    assert result.verdict == "aligned", result.reason
    assert rms_distance(result.transform, truth, points) < tolerance


def test_a_prepared_map_takes_any_number_of_scans(sample, saved):
    pipeline = regpipe.Pipeline()
    site = pipeline.prepare(saved)
    first, second = (pipeline.register(scan, site) for scan in (sample.files[0], sample.source))
    assert_at(first, sample.truth, sample.source)
    np.testing.assert_array_equal(first.transform, second.transform)


def test_a_scan_from_elsewhere_fails(saved):
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, 20_000))
    hills = np.column_stack([x, y, 0.3 * np.sin(3 * x + y * y) * np.cos(2 * y)])
    assert regpipe.register(hills, saved).verdict == "failed"


def test_a_copy_far_away_is_a_rival_until_a_prior_rules_it_out(sample, tmp_path):
    copy = rigid(about_z(2), np.array([900.0, -300, 0]))
    tiles = [sample.target + FAR, transform_points(copy, sample.target) + FAR]
    site = regpipe.index(tiles, tmp_path / "two.map", voxel_size=0.06)
    truths = [rigid(np.eye(3), FAR) @ place @ sample.truth for place in (np.eye(4), copy)]
    result = regpipe.register(sample.source, site, effort="low")
    assert result.verdict == "ambiguous"
    for truth in truths:
        assert min(rms_distance(t, truth, sample.source) for t, _ in result.alternatives) < 0.03
    fix = rigid(np.eye(3), truths[1][:3, 3])
    assert_at(regpipe.register(sample.source, site, init=fix, within=20), truths[1], sample.source)
    rough = rigid(np.eye(3), np.full(3, 0.1)) @ truths[0]
    assert_at(regpipe.register(sample.source, site, init=rough), truths[0], sample.source)
    nowhere = regpipe.register(sample.source, site, within=20, effort="low")
    assert nowhere.verdict == "failed" and "No place in the map within 20" in nowhere.reason


def test_a_level_motion_holds_exactly(sample, saved):
    truth = rigid(about_z(2), np.array([5.0, 6, 7]))
    source = transform_points(invert(truth) @ sample.truth, sample.source)
    result = regpipe.register(source, saved, motion="level")
    assert_at(result, truth, source)
    assert result.transform[2, :3].tolist() == [0, 0, 1]


def test_an_unknown_scale_is_found(sample, saved):
    result = regpipe.register(37 * sample.source, saved, motion="similarity")
    assert_at(result, sample.truth @ np.diag([1 / 37] * 3 + [1]), 37 * sample.source)
    assert result.scale == pytest.approx(1 / 37, rel=0.01)


def write_las(path, points, system):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.add_crs(pyproj.CRS(system))
    las.header.scales = np.full(3, 0.001)
    las.x, las.y, las.z = points.T
    las.write(path)
    return path


def test_stated_units_and_the_reference_system_carry_over(sample, tmp_path):
    foot = 1200 / 3937
    heights_in_feet = np.diag([1, 1, 1 / foot, 1])
    tile = write_las(tmp_path / "tile.las", sample.target / [1, 1, foot], "EPSG:26918+6360")
    scan = write_las(tmp_path / "scan.las", sample.source / foot, "EPSG:2263+6360")
    regpipe.index(tile, tmp_path / "site.map", voxel_size=0.06)
    result = regpipe.register(scan, tmp_path / "site.map")
    truth = heights_in_feet @ sample.truth @ np.diag([foot] * 3 + [1])
    assert_at(result, truth, sample.source / foot, 0.05)
    assert result.unit == "metre"
    write_moved(scan, result.transform, tmp_path / "moved.las", tmp_path / "site.map")
    assert read_cloud(tmp_path / "moved.las").crs.wkt == read_cloud(tile).crs.wkt
    with pytest.raises(regpipe.InputError, match=r"scan\.las: its reference system"):
        regpipe.index([tile, scan], tmp_path / "mixed.map")
