import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from regpipe.geometry.transforms import rigid, transform_points
from regpipe.report.camera import upright
from regpipe.report.content import Report, ReportEdge, ReportScan
from regpipe.report.scene import build_scene

MAP = np.array([512_345.0, 5_412_345.0, 310.0])


def pair_scene(source, target, transform, voxel, matches=None):
    scans = [ReportScan("a", source, transform), ReportScan("b", target, np.eye(4))]
    edges = [ReportEdge(0, 1, True, 0.5, 1.0, matches)]
    return build_scene(Report("", "aligned", "", "", {}, scans, edges, {}, voxel, transform))


def gap(first, second):
    return np.median(KDTree(second).query(first)[0])


@pytest.fixture(scope="module")
def scene(sample, result):
    return pair_scene(sample.source, sample.target, sample.truth, 0.05, result.matches)


def test_scans_and_matches_meet_only_afterwards(scene, result):
    before, after = (gap(p[scene.owners == 0], p[scene.owners == 1]) for p in scene.positions)
    assert after < 0.02 < before / 2
    lengths = np.linalg.norm(scene.matches[:, :, 0] - scene.matches[:, :, 1], axis=2)
    assert lengths.shape == (2, result.inliers)
    assert lengths[1].max() < 0.1 < np.median(lengths[0])
    for state, end in np.ndindex(2, 2):
        assert gap(scene.matches[state, :, end], scene.positions[state, scene.owners == end]) < 0.01


@pytest.mark.parametrize(("scale", "shift"), [(1, MAP), (1e-4, 0 * MAP)])
def test_place_and_size_do_not_matter(sample, scene, scale, shift):
    turn = sample.truth[:3, :3]
    transform = rigid(turn, scale * sample.truth[:3, 3] + shift - turn @ shift)
    clouds = scale * sample.source + shift, scale * sample.target + shift
    other = pair_scene(*clouds, transform, 0.05 * scale)
    assert other.worst_residual == pytest.approx(scale * scene.worst_residual)
    assert np.nanmean(other.residuals) == pytest.approx(np.nanmean(scene.residuals), rel=0.02)
    assert len(other.owners) == pytest.approx(len(scene.owners), rel=0.01)
    assert not other.pulled_together


def test_far_strays_and_clumps_are_not_drawn(sample, scene):
    rng = np.random.default_rng(0)
    strays = [rng.normal(0, 1e4, (800, 3)), rng.normal(500, 0.05, (300, 3)), [[1e30, 0, 0]]]
    other = pair_scene(sample.source, np.vstack([sample.target, *strays]), sample.truth, 0.05)
    spreads = [each.positions[1].var(axis=0).sum() for each in (scene, other)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.2)


def test_scans_that_came_far_apart_are_drawn_closer(sample):
    transform = rigid(np.eye(3), MAP) @ sample.truth
    far = pair_scene(sample.source, sample.target + MAP, transform, 0.05)
    assert far.pulled_together
    assert np.ptp(far.positions[0, far.owners == 0], axis=0).max() > 0.4


@pytest.mark.parametrize("voxel", [1e-9, 1e4])
def test_an_absurd_voxel_size_still_shows_the_scans(sample, scene, voxel):
    other = pair_scene(sample.source, sample.target, sample.truth, voxel)
    assert len(other.owners) > len(scene.owners) / 2
    assert np.isfinite(other.positions).all()


def test_residuals_are_distances_to_the_other_surface():
    plane = np.random.default_rng(0).uniform(0, [4, 4, 0], (20_000, 3))
    scene = pair_scene(plane, plane, rigid(np.eye(3), np.array([2, 0, 0.02])), 0.1)
    distances = scene.residuals * scene.worst_residual
    assert np.isnan(distances).mean() == pytest.approx(0.48, abs=0.03)
    np.testing.assert_allclose(distances[~np.isnan(distances)], 0.02, atol=1e-4)


def test_a_tilted_floor_is_levelled():
    tilt = rigid(Rotation.from_euler("x", 30, degrees=True).as_matrix(), np.zeros(3))
    floor_and_wall = transform_points(tilt, np.repeat([[0, 0, -1.0], [0, 1, 0]], [30, 70], axis=0))
    np.testing.assert_allclose(upright(floor_and_wall, False) @ tilt[:3, :3], np.eye(3), atol=1e-9)


def test_before_has_residuals_of_its_own():
    plane = np.random.default_rng(0).uniform(0, [4, 4, 0], (20_000, 3))
    lift = np.array([0, 0, 0.04])
    scene = pair_scene(plane + lift, plane, rigid(np.eye(3), -lift), 0.1)
    np.testing.assert_allclose(np.nanmean(scene.distances, axis=(1, 2)), [0.4, 0], atol=1e-3)
