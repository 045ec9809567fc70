"""Motion models, a distance, declared units and 2D scans."""

import laspy
import numpy as np
import pyproj
import pytest

import regpipe
from regpipe.datasets.simulator import simulate_case
from regpipe.geometry.motion_model import about_z, fit_motion
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points

FOOT = 1200 / 3937


def allowed(motion, rng):
    shift = rng.uniform(-5, 5, 3) * [1, 1, motion != "planar"]
    if motion in ("level", "planar", "shift"):
        return rigid(about_z(rng.uniform(0, 6) * (motion != "shift")), shift)
    scale = np.exp(rng.uniform(-7, 7)) if motion == "similarity" else 1
    return np.diag([scale, scale, scale, 1]) @ random_pose(rng, 5)


@pytest.mark.parametrize("motion", ["rigid", "similarity", "level", "shift", "planar"])
@pytest.mark.parametrize("seed", range(3))
def test_a_least_squares_fit_recovers_each_motion(motion, seed):
    rng = np.random.default_rng(seed)
    truth, points = allowed(motion, rng), rng.normal(size=(5, 3))
    np.testing.assert_allclose(
        fit_motion(motion, points, transform_points(truth, points)), truth, atol=1e-9
    )


@pytest.mark.parametrize("motion", ["level", "shift", "planar"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_limited_motion_holds_exactly(sample, motion, turned):
    pair = transform_points(sample.truth, sample.source), sample.target
    source, target = pair[::-1] if turned else pair
    truth = allowed(motion, np.random.default_rng(0))
    moved = transform_points(invert(truth), source)
    result = regpipe.register(moved, target, motion=motion)
    assert (result.verdict, rms_distance(result.transform, truth, moved) < 0.002) == (
        "aligned",
        True,
    )
    assert result.transform[2, :3].tolist() == result.transform[:3, 2].tolist() == [0, 0, 1]
    assert motion != "planar" or result.transform[2, 3] == 0
    assert motion != "shift" or (result.transform[:3, :3] == np.eye(3)).all()


def test_scans_that_need_a_tilt_are_not_aligned_level(sample):
    result = regpipe.register(
        sample.source[:, [1, 2, 0]], sample.target, motion="level", effort="low"
    )
    assert result.verdict != "aligned"


@pytest.mark.parametrize(("scale", "units"), [(1000, "millimetres and metres"), (0.0042, None)])
def test_an_unknown_scale_is_found(sample, scale, units):
    move = np.diag([scale, scale, scale, 1]) @ random_pose(np.random.default_rng(1), 5)
    moved = transform_points(move, sample.source)
    result = regpipe.register(moved, sample.target, motion="similarity")
    assert (result.verdict, result.scale * scale) == ("aligned", pytest.approx(1, abs=0.002))
    assert rms_distance(result.transform @ move, sample.truth, sample.source) < 0.003
    assert ("The scale is that between" in result.reason) == bool(units)
    assert (units or "") in result.reason
    ends = transform_points(result.transform, result.matches[:, 0]), result.matches[:, 1]
    assert np.linalg.norm(np.subtract(*ends), axis=1).max() < 3.5 * result.voxel_size
    again = regpipe.register(moved, sample.target, motion="similarity", init=result.transform)
    assert rms_distance(again.transform, result.transform, moved) < 0.003


def test_a_corner_has_no_scale():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1, (40_000, 3))
    points[np.arange(len(points)), rng.integers(3, size=len(points))] = 0
    points[:, 0] += 0.4 * points[:, 1] + 0.1 * points[:, 2]
    points = rng.normal(points, 0.001)
    result = regpipe.register(7 * points[::2], points[1::2], motion="similarity", effort="low")
    assert result.verdict != "aligned"


def test_a_distance_settles_a_repeat_from_any_heading():
    case = simulate_case("stairs", 1)
    placed = transform_points(case.poses[0], case.source)
    period = min(rms_distance(case.poses[0], pose, case.source[:200]) for pose in case.poses[1:])
    centre, turn = placed.mean(axis=0), about_z(2.0)
    move = rigid(turn, centre - turn @ centre + 0.1 * period)
    result = regpipe.register(
        transform_points(move, placed), case.target, motion="level", within=0.4 * period
    )
    assert result.verdict == "aligned"
    assert rms_distance(result.transform @ move, np.eye(4), placed) < case.tolerance


def test_a_distance_that_no_pose_meets_is_named(sample):
    far = sample.source + 30
    result = regpipe.register(far, sample.target, within=1, effort="low")
    assert (result.verdict, "No pose within 1 " in result.reason) == ("failed", True)
    assert np.linalg.norm(transform_points(result.transform, far).mean(0) - far.mean(0)) <= 1.01
    near = rigid(np.eye(3), transform_points(sample.truth, sample.source).mean(0) - far.mean(0))
    assert regpipe.register(far, sample.target, within=1, init=near).verdict == "aligned"


def las_file(path, points, system):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales = np.full(3, 1e-4)
    header.add_crs(pyproj.CRS(system))
    cloud = laspy.LasData(header)
    cloud.xyz = points
    cloud.write(path)
    return path


METRES, FEET, HEIGHTS_IN_FEET = (
    ("EPSG:26915", 1),
    ("EPSG:2263", FOOT),
    ("EPSG:26915+6360", [1, 1, FOOT]),
)


@pytest.mark.parametrize(
    ("own", "other"),
    [(FEET, METRES), (METRES, FEET), (HEIGHTS_IN_FEET, METRES), (HEIGHTS_IN_FEET,) * 2],
)
def test_declared_units_are_honoured(sample, tmp_path, own, other):
    source = las_file(tmp_path / "a.las", sample.source / own[1], own[0])
    result = regpipe.register(
        source, las_file(tmp_path / "b.las", sample.target / other[1], other[0])
    )
    assert result.verdict == "aligned"
    moved = transform_points(result.transform, regpipe.read_points(source)) * other[1]
    assert np.abs(moved - transform_points(sample.truth, sample.source)).max() < 0.005


@pytest.mark.parametrize(("own", "other"), [(FEET, METRES), (METRES, HEIGHTS_IN_FEET)])
def test_align_honours_declared_units(sample, tmp_path, own, other):
    scans = {"b.las": (sample.target, *other), "a.las": (sample.source, *own)}
    files = [las_file(tmp_path / n, points / unit, crs) for n, (points, crs, unit) in scans.items()]
    result = regpipe.align(files)
    np.testing.assert_array_equal(result.transforms[0], np.eye(4))
    result.write_cloud(tmp_path / "merged.las")
    expected = np.r_[sample.target, transform_points(sample.truth, sample.source)]
    assert np.abs(regpipe.read_points(tmp_path / "merged.las") * other[1] - expected).max() < 0.005
    with pytest.raises(regpipe.OutputError, match="changes units"):
        result.write_trajectory(tmp_path / "poses.tum")


def laser_sweep(position, heading, seed):
    """Of an L-shaped hall with a pillar, by a 2D scanner."""
    outlines = [
        [(0, 0), (12, 0), (12, 4), (7, 4), (7, 9), (0, 9)],
        [(3, 5), (4, 5), (4, 5.6), (3, 5.6)],
    ]
    starts = np.concatenate(outlines) - position
    sides = np.concatenate([np.roll(ring, -1, axis=0) for ring in outlines]) - position - starts
    angles = np.radians(np.arange(0, 360, 0.5)) + 1e-3
    x, y = np.cos(angles + heading)[:, None], np.sin(angles + heading)[:, None]
    cross = x * sides[:, 1] - y * sides[:, 0]
    ranges = (starts[:, 0] * sides[:, 1] - starts[:, 1] * sides[:, 0]) / cross
    along = (starts[:, 0] * y - starts[:, 1] * x) / cross
    ranges = np.where((ranges > 0) & (along >= 0) & (along <= 1), ranges, np.inf).min(axis=1)
    ranges = np.random.default_rng(seed).normal(ranges, 0.01)
    points = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), np.full(len(angles), 0.3)]
    return points, rigid(about_z(heading), np.r_[position, 0])


@pytest.mark.parametrize("heading", [0.3, 2.0, 4.5])
def test_2d_scans_register_in_their_plane(heading):
    (source, own), (target, other) = laser_sweep((2, 2), heading, 0), laser_sweep((5.5, 3), 0, 1)
    result = regpipe.register(source, target)
    assert result.verdict == "aligned"
    assert rms_distance(result.transform, invert(other) @ own, source) < 0.01
    assert result.transform[2].tolist() == [0, 0, 1, 0]


def test_a_mirrored_2d_scan_is_never_flipped():
    source, target = laser_sweep((2, 2), 0, 0)[0] * [1, -1, 1], laser_sweep((2, 2.5), 0, 1)[0]
    result = regpipe.register(source, target)
    assert (result.verdict != "aligned", result.transform[2, 2]) == (True, 1)
