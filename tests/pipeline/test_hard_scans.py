"""Scans that registration tools are known to fail on, with default settings."""

import numpy as np
import pytest

import regpipe
from regpipe.datasets import simulator
from regpipe.datasets.simulator import BOX, CYLINDER, Solid, build_scene, look_at
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points
from regpipe.geometry.voxels import voxel_means


def assert_aligned(result, truth, points, tolerance):
    assert result.verdict == "aligned", result.reason
    assert rms_distance(result.transform, truth, points) < tolerance


def posed(points, seed):
    """The points somewhere else, and the transform that brings them back."""
    pose = random_pose(np.random.default_rng(seed), 5)
    return transform_points(pose, points), invert(pose)


def in_world(view):
    return transform_points(view.pose, view.points)


@pytest.mark.parametrize("scale", [1000, 0.0003 / 4])
def test_any_unit(sample, scale):
    truth = rigid(sample.truth[:3, :3], scale * sample.truth[:3, 3])
    result = regpipe.register(scale * sample.source, scale * sample.target)
    assert_aligned(result, truth, scale * sample.source, 0.02 * scale)
    assert 0.03 < result.voxel_size / scale < 0.08


def test_map_coordinates(sample):
    shift = rigid(np.eye(3), np.array([1.6e7, -4.5e6, 436]))
    source, target = (transform_points(shift, points) for points in (sample.source, sample.target))
    at_origin = regpipe.register(sample.source, sample.target).transform
    assert_aligned(
        regpipe.register(source, target), shift @ at_origin @ invert(shift), source, 2e-3
    )


@pytest.mark.parametrize(
    "extra",
    [
        np.random.default_rng(0).normal(0, 1e4, (200, 3)),
        np.random.default_rng(0).uniform(-4, 4, (3000, 3)),
        np.full((5, 3), 3e38),
        np.zeros((30_000, 3)),
        np.full((4000, 3), np.nan),
    ],
    ids=["far strays", "near strays", "float limit", "missed returns", "NaN rows"],
)
def test_rows_that_are_no_surface(sample, extra):
    rng = np.random.default_rng(1)
    source, target = (rng.permutation(np.r_[p, extra]) for p in (sample.source, sample.target))
    assert_aligned(regpipe.register(source, target), sample.truth, sample.source, 0.02)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_against_dense(seed):
    rng = np.random.default_rng(seed)
    first, second = map(in_world, simulator.simulate("room", seed))
    source, truth = posed(rng.permutation(first)[:1500], seed)
    assert_aligned(regpipe.register(source, rng.permutation(second)[:20_000]), truth, source, 0.05)


@pytest.fixture(scope="module")
def building():
    """Four rooms scanned from all sides, and a camera's view of one corner."""
    solids, eyes = [], []
    site = simulator.Site(np.random.default_rng(3), solids)
    for x, y in [(0, 0), (5.5, 0), (0, 5), (5.5, 5)]:
        simulator.add_room(site.at(x, y), 5, 4.5)
        eyes += [(x + dx, y + dy, 1.7) for dx, dy in [(-1, -0.8), (1, 0.8)]]
    scene = build_scene(solids)
    scanner = simulator.Sensor(640, 256, 360, (-70, 60), 0.3, 10, noise=0.003)
    scans = [simulator.scan(scene, scanner, rigid(np.eye(3), np.array(eye))) for eye in eyes]
    camera = simulator.depth_camera(noise=0.003)
    view = simulator.scan(scene, camera, look_at((5.2, 4.8, 1.6), (7.5, 6.8, 0.6)))
    return np.concatenate([in_world(scan) for scan in scans]), view


@pytest.mark.parametrize("map_is_source", [False, True])
def test_small_scan_in_a_map(building, map_is_source):
    whole, view = building
    cells = [len(voxel_means(points, np.zeros(3), 0.1)[0]) for points in (whole, view.points)]
    assert cells[0] > 20 * cells[1]
    if map_is_source:
        assert_aligned(
            regpipe.register(whole, view.points), invert(view.pose), in_world(view), 0.02
        )
    else:
        assert_aligned(regpipe.register(view.points, whole), view.pose, view.points, 0.02)


def room_views(seed, **errors):
    scene = simulator.random_scene("room", seed)
    camera = simulator.depth_camera(**errors)
    views = simulator.simulate("room", seed)
    return [in_world(simulator.scan(scene, camera, v.pose, i)) for i, v in enumerate(views)]


@pytest.mark.parametrize("seed", range(3))
def test_an_aligned_pair_stays_put(seed):
    result = regpipe.register(*room_views(seed, noise=0.004))
    assert result.verdict == "aligned"
    np.testing.assert_array_equal(result.transform, np.eye(4))


def test_a_nearly_aligned_pair_is_still_improved():
    source, target = room_views(0, noise=0.001)
    truth = rigid(np.eye(3), np.array([0.002, -0.002, 0.002]))
    assert_aligned(regpipe.register(source - truth[:3, 3], target), truth, source, 0.001)


def test_a_file_against_itself(sample):
    result = regpipe.register(sample.files[0], sample.files[0])
    assert (result.verdict, result.overlap) == ("aligned", 1)
    np.testing.assert_array_equal(result.transform, np.eye(4))


def test_a_cad_model_against_one_view(tmp_path):
    import open3d

    blocks = [((0, 0, 0), (120, 80, 12)), ((0, 0, 12), (14, 80, 55)), ((14, 10, 12), (40, 12, 30))]
    blocks += [((80, 45, 12), (25, 22, 18)), ((95, 5, 12), (10, 15, 40))]
    mesh = open3d.geometry.TriangleMesh()
    for corner, size in blocks:
        mesh += open3d.geometry.TriangleMesh.create_box(*size).translate(corner)
    open3d.io.write_triangle_mesh(str(tmp_path / "part.stl"), mesh.compute_triangle_normals())
    scene = build_scene([Solid(BOX, np.add(c, np.divide(s, 2)), s) for c, s in blocks])
    scanner = simulator.Sensor(256, 192, 36, (-14, 14), 50, 900, noise=0.1)
    view = simulator.scan(scene, scanner, look_at((230, -120, 200), (60, 40, 20)))
    result = regpipe.register(tmp_path / "part.stl", view.points)
    assert_aligned(result, invert(view.pose), in_world(view), 0.3)


@pytest.mark.parametrize("scale", [1000, 100, 1 / 0.3048, 0.001])
def test_different_units_fail_with_a_hint(sample, scale):
    result = regpipe.register(scale * sample.source, sample.target)
    assert result.verdict == "failed"
    assert "different units" in result.reason


WALLS = [Solid(BOX, (0, y, 0), (60, 0.1, 2.6)) for y in (-1, 1)]
SLIDING = {
    "plane": [Solid(BOX, (3, 0, 0), (0.1, 20, 20))],
    "corridor": [*WALLS, *(Solid(BOX, (0, 0, z), (60, 2, 0.1)) for z in (-1.3, 1.3))],
    "cylinder": [Solid(CYLINDER, (2.5, 0, 0), (1.6, 1.6, 20))],
}


@pytest.mark.parametrize("noise", [0, 0.005])
@pytest.mark.parametrize("shape", SLIDING)
def test_sliding_geometry_is_ambiguous(shape, noise):
    scene, camera = build_scene(SLIDING[shape]), simulator.depth_camera(noise=noise)
    first = simulator.scan(scene, camera, look_at((0, 0, 0), (3, 0.2, 0)), 0)
    second = simulator.scan(scene, camera, look_at((0.3, 0.3, 0.2), (3, -0.1, 0.3)), 1)
    result = regpipe.register(posed(first.points, 0)[0], second.points)
    assert result.verdict == "ambiguous"
    assert "slide" in result.reason


def test_a_symmetric_object_is_ambiguous():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (40_000, 3))
    points[np.arange(len(points)), rng.integers(3, size=len(points))] = rng.choice([-1, 1], 40_000)
    box = points * [1, 0.7, 0.4]
    result = regpipe.register(posed(box[:20_000], 0)[0], box[20_000:])
    assert result.verdict == "ambiguous"
    assert "Another pose" in result.reason


@pytest.mark.parametrize("seed", range(3))
def test_different_rooms_are_not_aligned(seed):
    source, target = (simulator.simulate("room", seed + step)[0].points for step in (0, 50))
    assert regpipe.register(source, target).verdict != "aligned"


@pytest.mark.parametrize(
    "points",
    [
        np.random.default_rng(0).normal(size=(5000, 3)),
        np.random.default_rng(0).normal(size=(12, 3)),
        np.linspace([0, 0, 0], [1, 2, 3], 3000),
        np.repeat(np.eye(3)[:2], 500, axis=0),
    ],
    ids=["fog", "a dozen points", "a line", "two spots"],
)
def test_shapeless_scans_are_not_aligned(sample, points):
    for pair in [(points, sample.target), (sample.source, points), (points[::2], points[1::2] + 1)]:
        if min(map(len, pair)) >= 10:
            result = regpipe.register(*pair)
            assert result.verdict != "aligned"
            assert np.isfinite(result.transform).all()


@pytest.mark.parametrize(("kind", "tolerance"), [("street", 0.1), ("object", 0.005)])
@pytest.mark.parametrize("seed", range(2))
def test_other_sensors(kind, tolerance, seed):
    first, second = map(in_world, simulator.simulate(kind, 2 * 10**9 + seed))
    source, truth = posed(first, seed)
    assert_aligned(regpipe.register(source, second), truth, source, tolerance)
