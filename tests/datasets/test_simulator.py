from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial import KDTree

from regpipe.datasets import simulator as sim
from regpipe.datasets.simulator.__main__ import main
from regpipe.geometry.transforms import transform_points

DATA = Path(__file__).parents[2] / "data"
FORWARD = sim.look_at((0, 0, 0), (1, 0, 0))


def in_world(view):
    return transform_points(view.pose, view.points)


def overlap(first, second, radius):
    return np.mean(KDTree(first).query(second[::20], distance_upper_bound=radius)[0] < radius)


def radial(points):
    return np.hypot(points[:, 0], points[:, 1])


# Each function is 0 on the surface of a solid of size (1, 1, 0.4), and negative inside it.
SURFACES = {
    "box": (sim.BOX, {}, lambda p: np.max(abs(p) - (0.5, 0.5, 0.2), axis=1)),
    "ellipsoid": (sim.ELLIPSOID, {}, lambda p: np.linalg.norm(p / (0.5, 0.5, 0.2), axis=1) - 1),
    "cylinder": (sim.CYLINDER, {}, lambda p: np.maximum(radial(p) - 0.5, abs(p[:, 2]) - 0.2)),
    "cone": (
        sim.CYLINDER,
        {"taper": 1.0},
        lambda p: np.maximum(radial(p) - 1.25 * (0.2 - p[:, 2]), -p[:, 2] - 0.2),
    ),
    "rounded": (
        sim.ROUNDED_BOX,
        {"rounding": 0.1},
        lambda p: np.linalg.norm(np.maximum(abs(p) - (0.4, 0.4, 0.1), 0), axis=1) - 0.1,
    ),
    "torus": (sim.TORUS, {}, lambda p: np.hypot(radial(p) - 0.3, p[:, 2]) - 0.2),
}


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize("eye", [(2, 1, 0.5), (0.3, 0, 2), (-1, 1, -1.5)])
def test_rays_stop_on_the_near_surface(name, eye):
    shape, style, surface = SURFACES[name]
    scene = sim.build_scene([sim.Solid(shape, (0, 0, 0), (1, 1, 0.4), (0.4, 0.2, -0.3), **style)])
    points = in_world(sim.scan(scene, sim.depth_camera(), sim.look_at(eye, (0, 0, 0))))
    assert len(points) > 1000
    assert abs(surface(points @ scene.rotations[0])).max() < 2e-3
    for share in (0.01, 0.1, 0.3):
        assert surface((points + share * (eye - points)) @ scene.rotations[0]).min() > 0


def test_a_wall_fills_the_image_and_hides_what_is_behind_it():
    walls = [sim.Solid(sim.BOX, (x, 0, 0), (0.2, 9, 9)) for x in (3, 2.1, -1)]
    view = sim.scan(sim.build_scene(walls), sim.depth_camera(50, 30), FORWARD)
    np.testing.assert_allclose(view.points[:, 0], np.full(1500, 2.0))


def test_an_empty_scene_gives_no_points():
    view = sim.scan_sweep(sim.build_scene([]), sim.depth_camera(holes=2), [FORWARD], voxel=0.1)
    assert view.points.shape == (0, 3)


def test_culling_loses_no_hits():
    scene, eye = sim.random_scene("room", 3), np.array([0.0, 0.0, 1.7])
    pose = sim.look_at(eye, (2, 1, 0.5))
    rays = in_world(sim.scan(scene, sim.depth_camera(96, 64), pose)) - eye
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    order = np.random.default_rng(0).permutation(len(rays))  # Shuffled rays defeat the culling.
    tiled, shuffled = (sim.cast_rays(scene, eye, r, 9.0)[0] for r in (rays, rays[order]))
    np.testing.assert_allclose(tiled[order], shuffled, atol=1e-9)


def test_bumps_are_the_same_from_every_pose():
    scene = sim.build_scene([sim.Solid(sim.BOX, (0, 0, -0.5), (9, 9, 1), bump=0.05)])
    first, second = (
        in_world(sim.scan(scene, sim.depth_camera(), sim.look_at(eye, (0, 0, 0))))
        for eye in ((0.5, 0, 2), (0, 0.4, 1))
    )
    assert first[:, 2].std() > 0.02
    assert overlap(first, second, 0.012) > 0.95


@pytest.mark.parametrize(("kind", "radius"), [("room", 0.04), ("street", 0.3), ("object", 0.01)])
def test_views_are_seeded_and_overlap_under_their_poses(kind, radius):
    views = sim.simulate(kind, 1, views=4)
    np.testing.assert_array_equal(views[1].points, sim.simulate(kind, 1)[1].points)
    assert not np.array_equal(views[0].points, sim.simulate(kind, 2)[0].points)
    for first, second in pairwise(views):
        assert len(second.points) > 10_000
        assert 0.25 < overlap(in_world(first), in_world(second), radius) < 0.95


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="room, street or object"):
        sim.simulate("forest", 0)


def test_the_sample_pair_can_be_regenerated(tmp_path):
    assert CliRunner().invoke(main, [str(tmp_path)]).exit_code == 0
    fresh, stored = (np.loadtxt(folder / "scan_a_to_b.txt") for folder in (tmp_path, DATA))
    np.testing.assert_allclose(fresh, stored, atol=1e-6)
    for name in ("scan_a.ply", "scan_b.ply"):
        assert (tmp_path / name).stat().st_size == (DATA / name).stat().st_size
