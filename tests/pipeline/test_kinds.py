"""Each kind of scan gets the right pose and the right verdict, on seeds that no fit has seen."""

import numpy as np
import pytest

import regpipe
from regpipe.datasets import simulator
from regpipe.datasets.simulator import CASE_KINDS, simulate, simulate_case
from regpipe.datasets.simulator.parts import block, rod
from regpipe.datasets.simulator.surfels import carved
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points

REASONS = {"scale-error": "differ in scale", "mirrored": "mirror image", "slide": "slide"}


def gaps(case, transform):
    return [rms_distance(transform, pose, case.source[:1000]) for pose in case.poses]


@pytest.mark.parametrize("kind", [kind for kind in CASE_KINDS if kind != "repeat-with-landmark"])
def test_each_kind(kind):
    case = simulate_case(kind, 0)
    result = regpipe.register(case.source, case.target)
    if case.expect == "unaligned":
        assert result.verdict != "aligned"
    else:
        assert result.verdict == case.expect, result.reason
        assert kind == "slide" or min(gaps(case, result.transform)) < case.tolerance
    assert REASONS.get(kind, "") in result.reason
    assert bool(result.alternatives) == (result.verdict == "ambiguous")


@pytest.mark.parametrize("seed", range(2))
def test_a_landmark_on_a_few_scan_lines_is_at_worst_ambiguous(seed):
    case = simulate_case("repeat-with-landmark", seed)
    result = regpipe.register(case.source, case.target)
    is_right = gaps(case, result.transform)[0] < case.tolerance
    assert result.verdict == "ambiguous" or (result.verdict == "aligned" and is_right)


@pytest.mark.parametrize(("has_mast", "verdict"), [(True, "aligned"), (False, "ambiguous")])
@pytest.mark.parametrize("seed", range(2))
def test_a_mast_settles_a_track(has_mast, verdict, seed):
    rng = np.random.default_rng(seed)
    steps = [block((0, 0, -0.5), (80, 12, 1)), block((0, 1, 0.2), (80, 4, 0.4))]
    steps += [block((0, -5, 1), (80, 0.5, 2)), *[rod((2, 4, 3), 0.4, 6)] * has_mast]
    scans = []
    for start in (-22, -14):
        points, normals = carved(steps)(0.1, rng)
        seen = (
            (normals[:, 2] > -0.5) & (points[:, 2] > -0.01) & (abs(points[:, 0] - start - 18) < 18)
        )
        scans.append(rng.normal(points[seen], 0.01))
    pose = random_pose(rng, 20)
    result = regpipe.register(transform_points(pose, scans[0]), scans[1])
    assert result.verdict == verdict
    assert not has_mast or rms_distance(result.transform @ pose, np.eye(4), scans[0]) < 0.03


@pytest.mark.parametrize("kind", ["symmetric-part", "copies"])
def test_the_alternatives_list_each_pose(kind):
    case = simulate_case(kind, 1)
    result = regpipe.register(case.source, case.target)
    np.testing.assert_array_equal(result.alternatives[0].transform, result.transform)
    table = np.array([gaps(case, each.transform) for each in result.alternatives])
    assert (table.min(axis=0) < case.tolerance).all()
    assert 0.9 < sum(each.confidence for each in result.alternatives) <= 1 + 1e-9
    assert len(result.to_json()["alternatives"]) == len(table)


def test_a_repeat_is_ambiguous_from_any_start_and_settled_by_a_rough_pose():
    case = simulate_case("colonnade", 1)
    placed = transform_points(case.poses[0], case.source)
    result = regpipe.register(placed, case.target)
    assert result.verdict == "ambiguous"
    assert rms_distance(result.transform, np.eye(4), placed) < case.tolerance
    rough = rigid(np.eye(3), np.full(3, case.tolerance)) @ case.poses[0]
    result = regpipe.register(case.source, case.target, init=rough)
    assert result.verdict == "aligned"
    assert gaps(case, result.transform)[0] < case.tolerance


def test_either_scan_may_be_the_source():
    case = simulate_case("clutter", 0)
    forth, back = (
        regpipe.register(case.source, case.target),
        regpipe.register(case.target, case.source),
    )
    assert (forth.verdict, back.verdict) == ("aligned", "aligned")
    assert gaps(case, invert(back.transform))[0] < case.tolerance


@pytest.mark.parametrize("factor", [1.03, 1 / 1.05])
def test_the_reason_names_the_scale(sample, factor):
    result = regpipe.register(factor * sample.source, sample.target)
    assert result.verdict == "failed"
    named = float(result.reason.split("coordinates by ")[1].split(",")[0])
    assert named == pytest.approx(1 / factor, abs=0.003)


def test_a_part_of_a_larger_scene_is_not_blamed_on_units():
    part, scene = simulate_case("part", 2).source, simulate("room", 7)[0].points
    part = (part - part.mean(axis=0)) * 0.25 / part.std(axis=0).max()
    result = regpipe.register(part, scene, effort="low")
    assert result.verdict != "aligned"
    assert "units" not in result.reason


def test_confidence_is_a_probability():
    """Of pairs that share nothing, the stated chances add up to next to none; of others, to all."""
    rooms = [simulate("room", 300 + seed) for seed in range(8)]
    pipeline, stated = regpipe.Pipeline({"effort": "low"}), []
    for seed, (first, _) in enumerate(rooms):
        moved = transform_points(random_pose(np.random.default_rng(seed), 2), first.points)
        pairs = rooms[seed - 1][1], rooms[seed][1]
        stated.append([pipeline.register(moved, other.points).confidence for other in pairs])
    wrong, right = np.mean(stated, axis=0)
    assert wrong < 0.08
    assert right > 0.9


def test_coinciding_rings_do_not_turn_a_street_round():
    scene, lidar = simulator.random_scene("street", 114), simulator.spinning_lidar(16, noise=0.02)
    scene.styles[:, 2] = 0
    poses = [rigid(np.eye(3), np.array([x, x / 4, 1.2])) for x in (-1, 1)]
    views = [simulator.scan(scene, lidar, pose, 228 + i) for i, pose in enumerate(poses)]
    source, target = (transform_points(view.pose, view.points) for view in views)
    pose = random_pose(np.random.default_rng(114), source.std(axis=0).max())
    result = regpipe.register(transform_points(pose, source), target)
    assert rms_distance(result.transform @ pose, np.eye(4), source) < 0.05


@pytest.mark.parametrize("seed", [600, 601], ids=["a forest", "a narrow overlap"])
def test_a_scale_error_shows_through_a_blurred_fit(seed):
    case = simulate_case("scale-error", seed)
    assert "differ in scale" in regpipe.register(case.source, case.target).reason
