"""Distances against ones that are known exactly."""

import numpy as np
import open3d
import pytest
from scipy.spatial import KDTree

import regpipe
from regpipe.geometry.transforms import invert, random_pose, transform_points
from regpipe.geometry.tree import build_tree, neighbours
from regpipe.io import Cloud
from regpipe.io.cloud import Lists

HALF = np.array([4.0, 2.5, 1.0])
MAP = np.array([500_000.0, 5_400_000.0, 300.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def mesh(triangles):
    corners = np.arange(3 * len(triangles)).reshape(-1, 3)
    return Cloud(triangles.reshape(-1, 3), faces=Lists.from_rows(corners))


def box():
    solid = open3d.geometry.TriangleMesh.create_box(*2 * HALF)
    return np.asarray(solid.vertices)[np.asarray(solid.triangles)] - HALF


def to_box(points):
    past = np.abs(points) - HALF
    return np.linalg.norm(past.clip(0), axis=1) + past.max(axis=1).clip(max=0)


def with_a_junction(triangles):
    a, b, c = triangles[0]
    return np.r_[[[a, (a + b) / 2, c], [(a + b) / 2, b, c], [a, a, b]], triangles[1:]]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t[:, ::-1],
        lambda t: np.r_[t[:4, ::-1], t[4:]],
        with_a_junction,
    ],
    ids=["sound", "inside out", "some faces turned", "faces that share no corners"],
)
def test_a_box_at_map_coordinates(rng, change):
    points, pose = rng.uniform(-1.5, 1.5, (5000, 3)) * HALF, random_pose(rng, 9)
    source = transform_points(invert(pose), points + MAP)
    result = regpipe.compare(source, mesh(change(box()) + MAP), transform=pose, max_distance=np.inf)
    exact = to_box(points)
    np.testing.assert_allclose(result.distances, exact, atol=1e-6)
    figures = [np.sqrt(np.mean(exact**2)), exact.mean(), np.median(exact)]
    assert [result.rms, result.mean, result.median] == pytest.approx(figures, abs=1e-6)
    assert result.p95 == pytest.approx(np.quantile(np.abs(exact), 0.95), abs=1e-6)


def test_the_sign_around_a_sharp_spike(rng):
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 0.3, 0], [0.2, 0.1, 5.0]])
    triangles = corners[[[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]]]
    points = rng.uniform([-0.3, -0.3, -1], [1.2, 0.5, 6], (20_000, 3))
    weights = np.linalg.solve((corners[1:] - corners[0]).T, points.T).T
    inside = (weights > 0).all(axis=1) & (weights.sum(axis=1) < 1)
    distances = regpipe.compare(points, mesh(triangles), max_distance=np.inf).distances
    np.testing.assert_array_equal(np.sign(distances), np.where(inside, -1, 1))


def test_long_slivers_are_measured_exactly(rng):
    edges, along = np.linspace(0, 1, 201), rng.uniform(10, 90, 5000)
    left, right = (np.c_[np.full(201, x), edges, 0 * edges] for x in (0.0, 100.0))
    strips = [left[:-1], right[:-1], right[1:]], [left[:-1], right[1:], left[1:]]
    triangles, pose = np.concatenate(np.swapaxes(strips, 1, 2)), random_pose(rng, 1)
    points = np.c_[along, rng.uniform(0.1, 0.9, 5000), rng.normal(0, 0.01, 5000)]
    result = regpipe.compare(points, mesh(transform_points(pose, triangles)), transform=pose)
    np.testing.assert_allclose(result.distances, points[:, 2], atol=1e-7)


def test_points_past_the_ends_of_a_tube_are_left_out(rng):
    tube = box()[np.ptp(box()[:, :, 0], axis=1) > 0]
    points = np.c_[rng.uniform(-4.5, 4.5, 2000), rng.uniform(-2, 2, 2000), np.full(2000, 1.01)]
    distances, past = regpipe.compare(points, mesh(tube)).distances, np.abs(points[:, 0]) - 4
    assert np.isnan(distances[past > 0.002]).all()
    np.testing.assert_allclose(distances[past < 0], 0.01, rtol=1e-5)


def test_far_and_missing_points_keep_their_rows():
    result = regpipe.compare([[0, 0, 1.5], [np.nan] * 3, [0, 0, 50], [1e30, 0, 0]], mesh(box()))
    np.testing.assert_array_equal(result.distances, [0.5, np.nan, np.nan, np.nan])
    assert (result.points, result.compared, result.too_far, result.rms) == (3, 1, 2, 0.5)


@pytest.mark.parametrize("unit", [1e-6, 1.0])
def test_against_a_cloud_a_bump_counts_and_unseen_ground_does_not(rng, unit):
    target = np.c_[rng.uniform(0, 10, (20_000, 2)), rng.normal(0, 0.002, 20_000)]
    target = target[np.hypot(*(target[:, :2] - [7, 7]).T) > 1]
    source = np.c_[rng.uniform([0, 0], [14, 10], (20_000, 2)), np.full(20_000, 0.01)]
    bump = np.hypot(*(source[:, :2] - [3, 3]).T) < 1
    source[bump, 2] = 0.8
    distances = regpipe.compare(source * unit, target * unit).distances / unit
    from_hole = np.hypot(*(source[:, :2] - [7, 7]).T)
    assert np.isnan(distances[(source[:, 0] > 10.3) | (from_hole < 0.7)]).all()
    np.testing.assert_allclose(distances[bump], 0.8, atol=0.01)
    seen = (np.abs(source[:, :2] - 5).max(axis=1) < 4.8) & (from_hole > 1.2) & ~bump
    np.testing.assert_allclose(distances[seen], 0.01, atol=0.005)


def test_a_clouds_edges_are_no_deviation(rng):
    def on_box():
        points = rng.normal(size=(30_000, 3))
        return points / np.abs(points).max(axis=1, keepdims=True)

    result = regpipe.compare(on_box(), on_box())
    spacing = np.sqrt(24 / 30_000)
    assert result.overlap > 0.99
    assert result.p95 < spacing / 1000
    assert result.rms < spacing / 10


def test_the_patches_of_a_large_cloud_leave_no_gaps(rng, monkeypatch):
    monkeypatch.setattr("regpipe.comparison.patches._MOST", 2000)
    source, target = (
        p / np.linalg.norm(p, axis=1)[:, None] for p in rng.normal(size=(2, 30_000, 3))
    )
    result = regpipe.compare(1.05 * source, target)
    assert result.overlap > 0.999
    assert result.median == pytest.approx(0.05, rel=0.02)


def test_noise_as_large_as_the_spacing_is_not_understated(rng):
    source, target = (np.c_[rng.random((20_000, 2)), rng.normal(0, 0.007, 20_000)] for _ in "ab")
    assert regpipe.compare(source, target).rms == pytest.approx(0.007, rel=0.15)


@pytest.mark.parametrize("size", [1, 17, 3000])
def test_the_tree_finds_the_nearest(rng, size):
    points, queries = rng.normal(size=(size, 3)).round(1), rng.normal(0, 2, (200, 3))
    tree, count = build_tree(points), min(size, 5)
    found = points[tree.order[neighbours(tree, queries, 5)]] - queries[:, None]
    exact = KDTree(points).query(queries, range(1, count + 1))[0]
    np.testing.assert_allclose(np.linalg.norm(found, axis=2), exact)
