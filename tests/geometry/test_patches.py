import numpy as np
import pytest
from scipy.spatial.distance import cdist

from regpipe.geometry.grid import build_grid
from regpipe.geometry.patches import PatchConfig, cut_patches, frames_about, patch_axes
from regpipe.geometry.surface import build_surface


def cut(points, centres, config):
    surface = build_surface(points)
    axes = patch_axes(surface.grid, surface.normals, centres, config.radius)
    return surface, *cut_patches(surface.grid, surface.normals, centres, frames_about(axes), config)


@pytest.mark.parametrize("seed", range(4))
def test_anchors_and_edges_against_brute_force(seed):
    points = np.random.default_rng(seed).uniform(-1, 1, (250, 3)) * [6, 6, 1]
    surface, patches, frames = cut(points, np.zeros((1, 3)), PatchConfig(radius=10, frame="dip"))
    local = surface.points @ frames[0].T / 10
    distances = cdist(local, local)
    anchors = [np.linalg.norm(local, axis=1).argmin()]
    while len(anchors) < 48:
        anchors.append(distances[anchors].min(axis=0).argmax())
    np.testing.assert_allclose(patches.anchors[0], local[anchors], atol=1e-5)
    lengths = np.linalg.norm(patches.edges[:, :, 0], axis=0).T / 5
    np.testing.assert_allclose(lengths, np.sort(distances[anchors])[:, 1:11], atol=1e-4)
    ends = patches.anchors[0][:, None] + patches.edges[:, :, 0].T / 5
    assert cdist(ends.reshape(-1, 3), local).min(axis=1).max() < 1e-5


def test_a_crowded_ball_is_thinned_evenly():
    points = np.random.default_rng(0).uniform(-10, 10, (6000, 3)) * [1, 1, 0.01]
    _, patches, _ = cut(points, np.zeros((1, 3)), PatchConfig(radius=10, frame="dip"))
    anchors = patches.anchors[0]
    assert np.linalg.norm(anchors, axis=1).max() <= 1
    assert (
        cdist(points[np.linalg.norm(points, axis=1) < 9] / 10, anchors * [1, 1, 0]).min(1).max()
        < 0.35
    )


PLANE = np.stack(np.meshgrid(np.arange(-15.0, 15), np.arange(-15.0, 15), 0.0), -1).reshape(-1, 3)


@pytest.mark.parametrize("frame", ["axis", "dip"])
@pytest.mark.parametrize(
    "points",
    [PLANE, PLANE[PLANE[:, 0] == 0], np.zeros((1, 3)), np.eye(3)[:2], np.full((4, 3), 99.0)],
    ids=["exact plane", "line", "one point", "two points", "empty ball"],
)
def test_degenerate_patches_stay_finite(points, frame):
    _, patches, frames = cut(points, np.zeros((1, 3)), PatchConfig(frame=frame))
    assert all(np.isfinite(part).all() for part in patches)
    np.testing.assert_allclose(frames[0] @ frames[0].T, np.eye(3), atol=1e-6)
    assert np.linalg.det(frames[0]) == pytest.approx(1)


def test_anchors_a_hair_off_the_axis_stay_finite():
    points = np.r_[[[1e-20, 0, z] for z in range(10)], [[3, 0, 0], [0, 3, 1]]]
    grid, _ = build_grid(points)
    normals = np.tile(np.float32([1, 0, 0]), (len(points), 1))
    patches, _ = cut_patches(grid, normals, np.zeros((1, 3)), np.eye(3)[None], PatchConfig())
    assert all(np.isfinite(part).all() for part in patches)
