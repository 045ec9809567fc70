"""The fine stage, and the figures that it gives."""

import numpy as np
import open3d
import pytest

import regpipe
from regpipe.datasets import simulator
from regpipe.geometry.motions import small_motion
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points

NOISE = 0.002


def laser_scans(seed):
    """Two stations in one room, in its frame."""
    scene = simulator.random_scene("room", seed)
    scanner = simulator.Sensor(400, 160, 360, (-60, 60), 0.3, 20)
    poses = [rigid(np.eye(3), np.array([x, x / 2, 1.9])) for x in (-0.4, 0.4)]
    views = [simulator.scan(scene, scanner, pose, i) for i, pose in enumerate(poses)]
    rng = np.random.default_rng(seed)
    return [rng.normal(transform_points(view.pose, view.points), NOISE) for view in views]


@pytest.mark.parametrize("init", [None, np.eye(4)])
def test_a_small_offset_is_recovered(init):
    source, target = laser_scans(0)
    truth = rigid(np.eye(3), np.array([0.003, -0.004, 0]))
    result = regpipe.register(source - truth[:3, 3], target, init=init)
    assert result.verdict == "aligned"
    assert rms_distance(result.transform, truth, source) < NOISE / 10


@pytest.mark.parametrize("turned", [False, True])
def test_uncertainty_and_information_are_of_the_true_errors_size(turned):
    ratios, squares = [], []
    for seed in range(4):
        source, target = laser_scans(seed)
        source, target = (
            (source, target[target[:, 0] < 1]) if turned else (source[source[:, 0] < 1], target)
        )
        pose, far = random_pose(np.random.default_rng(seed), 5), np.array([40.0, -20, 5])
        result = regpipe.register(transform_points(pose, 100 * source), 100 * (target + far))
        error = result.transform @ pose @ invert(rigid(np.eye(3), 100 * far))
        ratios.append(rms_distance(error, np.eye(4), 100 * (source + far)) / result.uncertainty)
        squares.append(small_motion(error) @ result.information @ small_motion(error))
        assert result.rmse == pytest.approx(100 * NOISE, rel=0.25)
    assert 1 / 3 < np.median(ratios) < max(ratios) < 3
    assert 1 < np.median(squares) < 18


def test_the_residual_against_a_mesh_is_the_scans_noise():
    mesh = open3d.geometry.TriangleMesh()
    for corner, size in [
        ((0, 0, 0), (90, 60, 10)),
        ((5, 5, 10), (20, 30, 25)),
        ((60, 9, 10), (9, 9, 9)),
    ]:
        mesh += open3d.geometry.TriangleMesh.create_box(*size).translate(corner)
    open3d.utility.random.seed(0)
    points = np.asarray(mesh.sample_points_uniformly(30_000).points)
    points = points + np.random.default_rng(0).normal(0, 0.015, points.shape)
    pose = random_pose(np.random.default_rng(1), 50)
    result = regpipe.register(transform_points(pose, points), mesh)
    assert result.verdict == "aligned"
    assert result.rmse == pytest.approx(0.015, rel=0.1)
    assert rms_distance(result.transform @ pose, np.eye(4), points) < 0.015 / 10


@pytest.mark.parametrize("seed", range(2))
def test_the_ground_that_stayed_is_held(seed):
    rng = np.random.default_rng(seed)
    waves = rng.normal(0, 0.2, (12, 2))

    def survey():
        plan = rng.uniform(-50, 50, (40_000, 2))
        heights = 0.3 * plan[:, 0] + 0.5 * np.sin(plan @ waves.T + np.arange(12)).sum(axis=1)
        return np.c_[plan, heights + rng.normal(0, 0.02, len(plan))]

    before, after = survey(), survey()
    after[after[:, 1] > 20] += [-0.3, 0, -0.15]
    result = regpipe.register(after, before)
    assert result.verdict == "aligned"
    assert rms_distance(result.transform, np.eye(4), after) < 0.02
    assert result.changed == pytest.approx(0.3, abs=0.1)


def test_no_overlap_has_no_residual(sample):
    result = regpipe.register(*sample.files, init=rigid(np.eye(3), np.full(3, 50.0)))
    assert np.isnan([result.rmse, result.uncertainty]).all()
    assert result.to_json()["rmse"] is None
