"""The compiled kernels against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from regpipe.datasets.simulator import simulate
from regpipe.geometry.grid import ball, build_grid, nearest
from regpipe.geometry.icp import Icp
from regpipe.geometry.normals import fit_planes
from regpipe.geometry.surface import build_surface
from regpipe.geometry.transforms import random_pose, rigid, rms_distance, transform_points
from regpipe.geometry.viewpoints import clearances, depth_map, find_viewpoints
from regpipe.geometry.voxels import middle_and_reach, scattered, voxel_for_cells, voxel_means

SEEDS = pytest.mark.parametrize("seed", range(5))


def clusters(rng, count=1500):
    """Far enough apart that the grid's columns wrap onto each other."""
    centres = rng.uniform(-300, 300, (4, 3))
    return centres[rng.integers(4, size=count)] + rng.normal(0, 6, (count, 3))


@pytest.mark.parametrize("count", [1, 500, 200_000])
def test_voxel_means(count):
    rng = np.random.default_rng(count)
    origin = np.array([1.6e7, -4.5e6, 436])
    points = origin + rng.uniform(-20, 20, (count, 3))
    means, counts = voxel_means(points, origin, 0.5)
    local = (points - origin) / 0.5
    _, cell, expected = np.unique(np.floor(local), axis=0, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(cell, column) for column in local.T], axis=1)
    order = np.lexsort(np.floor(means).T[::-1])
    np.testing.assert_array_equal(counts[order], expected)
    np.testing.assert_allclose(means[order], sums / expected[:, None], atol=1e-9)


@SEEDS
@pytest.mark.parametrize("radius", [0.7, 3.0, 12.0, 50.0])
def test_ball_and_nearest(seed, radius):
    rng = np.random.default_rng(seed)
    points = clusters(rng)
    grid, order = build_grid(points)
    np.testing.assert_array_equal(grid.points, points[order].astype(np.float32))
    queries = points[:60] + rng.normal(0, 1, (60, 3))
    distances = cdist(queries, grid.points)
    expected = np.where(distances.min(axis=1) < radius, distances.argmin(axis=1), -1)
    np.testing.assert_array_equal(nearest(grid, queries, radius), expected)
    found = np.empty(2000, np.int32)
    for query, row in zip(queries, distances, strict=True):
        count = ball(grid, *query, radius, found)
        assert sorted(found[:count]) == list(np.flatnonzero(row <= radius))


@SEEDS
def test_planes(seed):
    rng = np.random.default_rng(seed)
    points = transform_points(random_pose(rng, 9), rng.normal(0, [3, 2, 0.4], (2000, 3)))
    grid, _ = build_grid(points)
    normals, roughness, counts, _ = fit_planes(grid, grid.points[::50], 2.5)
    for centre, normal, rough, count in zip(
        grid.points[::50], normals, roughness, counts, strict=True
    ):
        squares = np.sum((grid.points - centre) ** 2, axis=1)
        inside = squares <= 2.5**2
        if inside.sum() >= 7:
            weights = 1.1 - squares[inside] / 2.5**2
            values, vectors = np.linalg.eigh(np.cov(grid.points[inside].T, aweights=weights))
            assert count == inside.sum()
            assert abs(normal @ vectors[:, 0]) == pytest.approx(1, abs=1e-5)
            assert rough == pytest.approx(values[0] / values.sum(), abs=1e-5)


@pytest.mark.parametrize(("total", "count"), [(5, 9), (10, 9), (1000, 64), (10**7, 40_000)])
def test_scattered_indices_are_distinct_and_in_range(total, count):
    chosen = scattered(total, count)
    assert len(np.unique(chosen)) == min(total, count)
    assert chosen.min() >= 0
    assert chosen.max() < total


@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_the_voxel_fills_the_wanted_cells(sample, scale):
    points = sample.source * scale
    middle, reach = middle_and_reach(points)
    voxel, finest = voxel_for_cells(points, middle, reach, 3000)
    assert len(voxel_means(points, middle, voxel)[0]) == pytest.approx(3000, rel=0.1)
    assert finest < voxel


def test_icp_recovers_a_small_motion(sample):
    surface = build_surface(voxel_means(sample.source, sample.source.mean(axis=0), 0.05)[0])
    cos, sin = np.cos(0.03), np.sin(0.03)
    start = rigid(np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.array([0.8, -0.5, 0.6]))
    solver = Icp(surface.points[::5], surface.normals[::5], surface.grid, surface.normals)
    pose = solver.run(solver.run(start, 3.0, 2.0, 20), 1.0, 0.1, 20)
    assert rms_distance(pose, np.eye(4), surface.points) < 0.01
    np.testing.assert_allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-12)


@SEEDS
def test_the_viewpoint_of_a_moved_scan(seed):
    pose = random_pose(np.random.default_rng(seed), 5)
    points = transform_points(pose, simulate("room", seed)[0].points)
    surface = build_surface(voxel_means(points, np.zeros(3), 0.05)[0])
    sensor = pose[:3, 3] / 0.05
    true, found = (
        np.sum((eye - surface.points) * surface.normals, axis=1) > 0
        for eye in (sensor, find_viewpoints(surface).places[0])
    )
    assert np.mean(true == found) > 0.9
    view = depth_map(surface, sensor)
    assert clearances(view, surface.points).max() < 1e-3
    assert np.median(clearances(view, (surface.points + sensor) / 2)) > 10
