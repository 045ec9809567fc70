"""Colour and intensity settle what shape leaves open, and otherwise change nothing."""

import numpy as np
import pytest

import regpipe
from regpipe.geometry.transforms import random_pose, rms_distance, transform_points
from regpipe.io import Cloud


def blotches(points, seed=0):
    waves = np.random.default_rng(seed).normal(0, 9, (3, 10, 4))
    return np.sin(points @ waves[..., 1:].mT + waves[..., 0][:, None]).sum(axis=2).T / 10 + 0.5


def wall(rng, left):
    return np.c_[rng.uniform(left, left + 2, 25_000), rng.uniform(0, 2, 25_000), np.zeros(25_000)]


def pipe(rng, left):
    angles = rng.uniform(left, left + 3.5, 25_000)
    return np.c_[rng.uniform(left, left + 2.5, 25_000), 0.5 * np.cos(angles), 0.5 * np.sin(angles)]


def registered(shape, paint, names=("red", "green", "blue"), other_paint=None):
    """The second scan is darker, and in another range. Returns the result and its error."""
    rng, clouds = np.random.default_rng(1), []
    pose = random_pose(rng, 3)
    for left, gain, own in ((0, 255, paint), (0.6, 30_000, other_paint or paint)):
        points = shape(rng, left)
        tones = rng.normal(own(points), 0.02).clip(0, 1) ** (1 + left / 2) * gain
        points = rng.normal(points, 0.001)
        fields = dict(zip(names, tones.T, strict=False))
        clouds.append(Cloud(points if left else transform_points(pose, points), fields))
    result = regpipe.register(*clouds, effort="low")
    return result, rms_distance(result.transform @ pose, np.eye(4), shape(rng, 0))


@pytest.mark.parametrize("shape", [wall, pipe])
@pytest.mark.parametrize("names", [("red", "green", "blue"), ("intensity",)])
def test_a_pattern_settles_a_slide(shape, names):
    result, error = registered(shape, blotches, names)
    assert (result.verdict, "colours" in result.reason) == ("aligned", True)
    assert error < 0.004
    assert error < 5 * result.uncertainty < 0.03


@pytest.mark.parametrize(
    ("paint", "other_paint"),
    [
        (lambda points: np.full(points.shape, 0.5), None),
        (blotches, lambda points: blotches(points, 5)),
        (lambda points: blotches(points * [1, 0, 0]), None),
        (lambda points: 0.5 + 0.4 * np.sin(14 * points) * np.sin(14 * points[:, [1, 0, 0]]), None),
    ],
    ids=["one colour", "unlike sensors", "stripes", "tiles"],
)
def test_what_colour_leaves_open_stays_ambiguous(paint, other_paint):
    assert registered(wall, paint, other_paint=other_paint)[0].verdict == "ambiguous"


def test_colour_picks_one_of_two_rooms_that_are_furnished_alike(sample):
    twin = sample.target + np.array([0, 7, 0])
    placed = transform_points(sample.truth, sample.source)
    both = np.r_[sample.target, twin]

    def painted(points, tones):
        return Cloud(points, dict(zip(("red", "green", "blue"), tones.T, strict=True)))

    target = painted(both, np.r_[blotches(sample.target / 2, 1), blotches(sample.target / 2, 2)])
    assert regpipe.register(sample.source, both, effort="low").verdict == "ambiguous"
    result = regpipe.register(painted(sample.source, blotches(placed / 2, 2)), target, effort="low")
    assert result.verdict == "aligned"
    assert (
        np.abs(transform_points(result.transform, sample.source) - placed - [0, 7, 0]).max() < 0.02
    )


def test_colours_that_disagree_do_no_harm_to_a_pose_that_shape_settles(sample):
    clouds = [
        Cloud(points, {"intensity": blotches(points, seed)[:, 0]})
        for seed, points in enumerate((sample.source, sample.target))
    ]
    plain = regpipe.register(sample.source, sample.target)
    np.testing.assert_array_equal(regpipe.register(*clouds).transform, plain.transform)
