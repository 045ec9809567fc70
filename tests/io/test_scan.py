import numpy as np
import pytest

from regpipe.dependencies import import_open3d
from regpipe.errors import InputError
from regpipe.io import load_scan


def test_a_clean_array_is_not_copied_and_a_dirty_one_is_not_changed(cloud):
    assert load_scan(cloud.points, "source") is cloud.points
    dirty = np.asfortranarray(np.vstack([cloud.points, [[0, np.nan, 0], [np.inf, 0, 0]]]))
    before = dirty.copy()
    points = load_scan(dirty, "source")
    assert points.flags.c_contiguous
    np.testing.assert_array_equal(points, cloud.points)
    np.testing.assert_array_equal(dirty, before)


def test_lists_and_open3d_geometry(cloud):
    open3d = import_open3d()
    legacy = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud.points))
    for source in (cloud.points.tolist(), legacy, open3d.t.geometry.PointCloud(cloud.points)):
        np.testing.assert_array_equal(load_scan(source, "source"), cloud.points)
    box = open3d.geometry.TriangleMesh.create_box(2, 2, 2).translate([-1, -1, -1])
    for source in (box, open3d.t.geometry.TriangleMesh.from_legacy(box)):
        samples = load_scan(source, "source")
        assert len(samples) == 100_000
        np.testing.assert_allclose(np.abs(samples).max(axis=1), 1)
    for empty in (open3d.geometry.PointCloud(), open3d.t.geometry.PointCloud()):
        with pytest.raises(InputError, match="too few points"):
            load_scan(empty, "source")


def test_torch_tensors(cloud):
    torch = pytest.importorskip("torch")
    for dtype in (torch.float32, torch.bfloat16):
        tensor = torch.tensor(cloud.points, dtype=dtype, requires_grad=True)
        np.testing.assert_allclose(load_scan(tensor, "source"), cloud.points, rtol=0.01)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 50)), r"has the shape \(3, 50\)"),
        (np.zeros(30), r"has the shape \(30,\)"),
        ([[1, 2, 3], [1, 2]], "its rows differ in length"),
        (None, "is a NoneType"),
        (np.full((50, 3), "a"), "holds <U1 values"),
        (np.eye(3), "has too few points to align: 3"),
        (np.full((50, 3), np.nan), "has too few points to align: 0"),
        (np.ones((2000, 3)), "all 2,000 points are equal"),
    ],
)
def test_unusable_arrays(source, cause):
    with pytest.raises(InputError, match=f"^target: {cause}"):
        load_scan(source, "target")


def terrain(width, relief):
    x, y = np.random.default_rng(0).random((2, 4000))
    return np.stack([x * width, y * width, relief * np.sin(3 * x) * np.cos(2 * y)], axis=1)


def mast(diameter, height, lean=0.0):
    turn, rise = np.random.default_rng(0).random((2, 4000))
    x, y = diameter / 2 * np.cos(7 * turn), diameter / 2 * np.sin(7 * turn)
    return np.stack([x + lean * rise, y, height * rise], axis=1)


@pytest.mark.parametrize(("width", "relief"), [(0.0002, 5), (0.01, 30), (0.01, 2), (1, 2000)])
@pytest.mark.parametrize("place", [(11.5, 48.1, 520), (-33.9, 151.2, 0)])
def test_degrees_are_refused(width, relief, place):
    with pytest.raises(InputError, match="project them"):
        load_scan(terrain(width, relief) + place, "source")


@pytest.mark.parametrize(
    "points",
    [
        terrain(0.15, 0.1),
        terrain(0.002, 0.001),
        terrain(30, 3),
        np.vstack([terrain(0.1, 0.1), [[0, 0, 5000]]]),
        mast(0.1, 30),
        mast(0.1, 30, lean=0.15),
        mast(0.003, 0.5),
    ],
)
@pytest.mark.parametrize("place", [(0, 0, 0), (11.5, 48.1, 520), (1.6e7, -4.5e6, 436)])
def test_small_or_slender_objects_are_not_taken_for_degrees(points, place):
    assert len(load_scan(points + place, "source")) == len(points)
