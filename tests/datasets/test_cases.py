from functools import cache
from itertools import combinations

import numpy as np
import pytest

from regpipe.datasets.simulator import CASE_KINDS, simulate_case
from regpipe.datasets.simulator.cases import checks
from regpipe.geometry.transforms import invert, rms_distance, transform_points

AMBIGUOUS = {"symmetric-part", "copies", "stairs", "colonnade", "slide"}
UNALIGNED = {"scale-error", "mirrored", "alike-rooms", "unrelated", "wrong-part"}
FEWEST_POINTS = {"probe-points": 100, "thinned": 900}
FEWEST_POINTS |= dict.fromkeys(["noisy-part", "flat-part", "wrong-part"], 500)

case_of = cache(simulate_case)


def touching(case, pose):
    """The larger of the two scans' shares that lie within half the tolerance of the other."""
    moved = transform_points(pose, case.source)
    return max(
        np.mean(checks.near(one[:5000], other, case.tolerance / 2))
        for one, other in ((moved, case.target), (case.target, moved))
    )


@pytest.mark.parametrize("kind", CASE_KINDS)
def test_a_case_depends_on_its_seed_alone(kind):
    case, again = case_of(kind, 0), simulate_case(kind, 0)
    np.testing.assert_array_equal(case.source, again.source)
    np.testing.assert_array_equal(case.target, again.target)
    np.testing.assert_array_equal(case.poses, again.poses)
    assert not np.array_equal(case.target, case_of(kind, 1).target)


@pytest.mark.parametrize("kind", CASE_KINDS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_case_is_labelled_as_its_kind(kind, seed):
    case = case_of(kind, seed)
    for points in (case.source, case.target):
        assert FEWEST_POINTS.get(kind, 5000) <= len(points) <= 100_000
        assert np.isfinite(points).all()
    if kind in UNALIGNED:
        assert (case.expect, case.poses) == ("unaligned", [])
    else:
        assert case.expect == ("ambiguous" if kind in AMBIGUOUS else "aligned")
        assert (len(case.poses) > 1) == (kind in AMBIGUOUS - {"slide"})
    for first, second in combinations(case.poses, 2):
        assert rms_distance(first, second, case.source[:200]) > 2 * case.tolerance


@pytest.mark.parametrize("kind", sorted(set(CASE_KINDS) - UNALIGNED))
@pytest.mark.parametrize("seed", [0, 1])
def test_the_scans_touch_under_each_pose(kind, seed):
    case = case_of(kind, seed)
    assert touching(case, case.poses[0]) > 0.08
    for pose in case.poses:
        np.testing.assert_allclose(invert(pose) @ pose, np.eye(4), atol=1e-6)
        assert np.linalg.det(pose) > 0
        assert touching(case, pose) > 0.001  # The furthest periods share only their sparse ends.


@pytest.mark.parametrize("seed", range(3))
def test_each_pose_of_a_symmetric_part_puts_the_view_on_the_model(seed):
    case = case_of("symmetric-part", seed)
    assert all(touching(case, pose) > 0.9 for pose in case.poses)


def test_a_plane_does_not_lock_but_a_corner_does():
    floor = np.random.default_rng(0).random((20_000, 3)) * (1, 1, 0.002)
    corner = np.concatenate([np.roll(floor, axis, axis=1) for axis in range(3)])
    assert not checks.locks(floor, floor, 0.02)
    assert checks.locks(corner, corner, 0.02)
    assert not checks.locks(corner, corner + 5, 0.02)


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="choose from room, street"):
        simulate_case("moon", 0)
