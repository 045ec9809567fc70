import numpy as np
import pytest

from regpipe.datasets import patch_pairs
from regpipe.datasets.augmentation import random_zoom
from regpipe.datasets.patch_pairs import PatchPairs, SamplingConfig
from regpipe.datasets.scenes import Pair
from regpipe.datasets.simulated import SimulatedScene, simulated_scene
from regpipe.datasets.simulator import SET_KINDS, Site, simulate_set
from regpipe.datasets.simulator.blobs import random_blob
from regpipe.datasets.simulator.cases.case import in_world
from regpipe.datasets.simulator.cases.checks import overlap
from regpipe.datasets.simulator.close_range import Flaws, depth_view
from regpipe.datasets.simulator.parts import block, random_part, rod
from regpipe.datasets.simulator.surfels import carved
from regpipe.geometry.patches import PatchConfig

SPACING = 0.01


def test_a_drilled_block_has_its_area_and_volume():
    # The second block repeats faces of the first, which must not count twice.
    blocks = [block((0, 0, 0), (1, 1, 0.5)), block((0.25, 0, 0), (0.5, 1, 0.5))]
    shape = carved([*blocks, rod((0, 0, 0), 0.4, 1, cut=True)])
    points, normals = shape(SPACING, np.random.default_rng(0))
    assert len(points) * SPACING**2 == pytest.approx(4 + np.pi * (0.2 - 0.08), rel=0.02)
    volume = np.sum(points * normals) * SPACING**2 / 3
    assert volume == pytest.approx(0.5 * (1 - np.pi * 0.04), rel=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_random_shapes_are_closed_and_face_outwards(seed):
    site = Site(np.random.default_rng(seed), [])
    for shape in (carved(random_part(site)), random_blob(site)):
        points, normals = shape(SPACING, site.rng)
        assert np.linalg.norm(normals.mean(axis=0)) < 0.04
        assert np.sum(points * normals) > 0


def test_a_depth_view_sees_nothing_behind_a_plate():
    shape = carved([block((0.3, 0, 0), (0.01, 1, 1)), block((0, 0, 0), (0.2, 0.5, 0.5))])
    view = depth_view(shape, SPACING, np.array([3.0, 0, 0]), Flaws(), np.random.default_rng(0))
    assert np.mean(in_world(view)[:, 0] > 0.3) > 0.995


@pytest.mark.parametrize("kind", SET_KINDS)
def test_a_set_is_repeatable_and_overlaps(kind):
    views, again = simulate_set(kind, 0), simulate_set(kind, 0)
    assert sum(view.all_sided for view in views) <= 1
    first = in_world(views[0])
    for view, twin in zip(views, again, strict=True):
        np.testing.assert_array_equal(view.points, twin.points)
        assert overlap(first, in_world(view), np.sqrt(first.var(axis=0).sum()) / 20)[1] > 0.15


def test_training_sees_every_kind_and_most_often_rooms():
    kinds = [simulated_scene(seed).name.rsplit("-", 1)[0] for seed in range(25)]
    assert {f"simulated-{kind}" for kind in SET_KINDS} <= set(kinds)
    assert max(kinds, key=kinds.count) == "simulated-room"


@pytest.mark.parametrize("ends", [(0, 1), (1, 0)])
def test_a_whole_surface_takes_its_outside_from_the_view(ends, monkeypatch):
    # Its origin is inside it, so axes that faced the origin would agree with none of the view's.
    views = simulate_set("blob", 0)
    pair = Pair(*ends, np.linalg.inv(views[ends[1]].pose) @ views[ends[0]].pose)
    scene = SimulatedScene("blob", lambda end: views[end].points, [pair], all_sided=frozenset({0}))
    monkeypatch.setattr(patch_pairs, "_ATTEMPTS", 3)
    config = SamplingConfig(pairs=1, simulated_share=0, cropped_share=0)
    assert len(PatchPairs([scene], config, PatchConfig(), 0)[0].turns) == config.matches


def test_most_zooms_stay_near_one():
    rng = np.random.default_rng(0)
    zooms = np.array([random_zoom(0.2, rng) for _ in range(2000)])
    assert np.mean(np.abs(np.log(zooms)) < 0.3) == pytest.approx(0.81, abs=0.04)
    assert zooms.min() < 0.52 and zooms.max() > 2.8
