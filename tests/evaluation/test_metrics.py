from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from regpipe.datasets.pair_lists import ListedPair, PairList
from regpipe.evaluation import metrics
from regpipe.evaluation.benchmark import Row
from regpipe.evaluation.scoring import Score, missed, score
from regpipe.evaluation.summary import summarise
from regpipe.evaluation.tasks import DISTANCE_FACTORS
from regpipe.geometry.transforms import invert, rigid, transform_points
from regpipe.report.recall_plots import recall_curves


def pose(degrees=0.0, shift=(0, 0, 0)):
    return rigid(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), np.array(shift))


def scene(name="room", is_log=True):
    return PairList(name, Path(), {n: f"{n}.ply" for n in range(9)}, [], is_log)


TRUTH = pose(90, (1, 0, 0))
INFORMATION = np.diag([100.0, 400, 100, 900, 900, 900])


@pytest.mark.parametrize("degrees", [0, 10, -10, 180])
def test_rotation_error(degrees):
    assert metrics.rotation_error(TRUTH, TRUTH @ pose(degrees)) == pytest.approx(abs(degrees))


def test_a_reference_that_is_not_quite_orthonormal_adds_no_rotation_error():
    reference = rigid(0.9997 * TRUTH[:3, :3], TRUTH[:3, 3])
    assert metrics.rotation_error(reference, TRUTH) == pytest.approx(0, abs=1e-6)


def test_translation_error():
    assert metrics.translation_error(TRUTH, pose(0, (1, 3, 4))) == pytest.approx(5)


@pytest.mark.parametrize(
    ("error", "rmse"),
    [
        (pose(0, (0.1, 0, 0)), 0.1),
        (pose(0, (0, 0.1, 0)), 0.2),  # y of the source's frame has four times the weight
        (pose(60), 1.5),  # 3 sin(30 degrees)
        (pose(180), 3.0),
    ],
)
def test_information_rmse(error, rmse):
    assert metrics.information_rmse(TRUTH, TRUTH @ error, INFORMATION) == pytest.approx(rmse)


def test_information_rmse_takes_the_quaternion_with_positive_w():
    information = np.eye(6)
    information[0, 5] = information[5, 0] = 0.5
    z = -np.sin(np.radians(85))
    found = metrics.information_rmse(np.eye(4), pose(-170, (1, 0, 0)), information)
    assert found == pytest.approx(np.sqrt(1 + z + z**2))


@pytest.mark.parametrize(
    ("estimate", "registered", "close"),
    [
        (TRUTH, True, True),
        (invert(TRUTH), False, False),
        (TRUTH @ pose(180), False, False),
        (TRUTH @ pose(0, (0.19, 0, 0)), True, True),
        (TRUTH @ pose(0, (0.21, 0, 0)), False, True),
        (TRUTH @ pose(0, (0.31, 0, 0)), False, False),
        (TRUTH @ pose(14), False, True),
        (TRUTH @ pose(16), False, False),
    ],
)
def test_the_two_recalls_tests(estimate, registered, close):
    found = score(scene(), ListedPair(2, 0, TRUTH, INFORMATION), estimate, None)
    assert (found.registered, found.pose_close, found.right) == (registered, close, close)


def test_a_list_is_scored_by_its_tolerance_and_not_in_metres():
    points = np.array([[0.01, 0, 0], [-0.01, 0, 0]])
    pair = ListedPair(1, 0, TRUTH, tolerance=0.002)
    near, far = (
        score(scene(is_log=False), pair, TRUTH @ pose(angle), lambda _: points)
        for angle in (11, 12)
    )
    assert far.rmse == pytest.approx(0.02 * np.sin(np.radians(6)))
    assert (near.right, far.right) == (True, False)


def test_mutual_matches_agree_with_brute_force():
    rows = np.random.default_rng(0).normal(size=(1100, 8))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows[1] = rows[0] = rows[700]
    distances = cdist(rows[:600], rows[600:])
    forward, backward = distances.argmin(axis=1), distances.argmin(axis=0)
    expected = [(i, j) for i, j in enumerate(forward) if backward[j] == i]
    assert list(zip(*metrics.mutual_matches(rows[:600], rows[600:]), strict=True)) == expected


def test_inlier_ratios():
    sources = np.arange(12.0).reshape(4, 3)
    targets = transform_points(TRUTH, sources) + np.outer([0, 0.09, 0.11, 1], [0, 0, 1])
    distances = np.array([0.05, 0.1, 0.2])
    assert metrics.inlier_ratios(sources, targets, TRUTH, distances).tolist() == [0.25, 0.5, 0.75]
    assert not metrics.inlier_ratios(targets, sources, TRUTH, distances).any()


def test_overlap_is_the_share_of_the_source():
    line = np.outer(np.arange(100), [0.1, 0, 0])
    assert metrics.overlap(line, transform_points(TRUTH, line[:30]), TRUTH, 0.05) == 0.3


def row(place, source, right, verdict, ratio):
    return Row(
        place,
        ListedPair(source, 0, TRUTH, INFORMATION),
        TRUTH,
        result={"verdict": verdict, "seconds": source, "stage_seconds": {"match": 1}},
        inlier_curves={5000: np.full(len(DISTANCE_FACTORS), ratio)},
        score=Score(right, right, 0.1 if right else 1, 0.2, source if right else 90, 0.1),
        overlap=0.35 if right else 0.15,
    )


@pytest.fixture
def rows():
    large, small = scene("large"), scene("small")
    return [
        row(large, 1, True, "aligned", 0.05),  # consecutive
        row(large, 2, True, "ambiguous", 0.06),
        row(large, 3, False, "aligned", 0.01),
        row(large, 4, False, "failed", 0.0),
        row(small, 5, True, "aligned", 0.5),
    ]


def test_recalls_are_means_over_scenes_and_verdicts_are_pooled(rows):
    expected = {
        "scored_pairs": 4,
        "registration_recall": (1 / 3 + 1) / 2,
        "pose_recall": (2 / 4 + 1) / 2,
        "feature_match_recall": (1 / 4 + 1) / 2,
        "inlier_ratio": (0.03 + 0.5) / 2,
        "rotation_error": (1.5 + 5) / 2,
        "aligned_share": 3 / 5,
        "aligned_precision": 2 / 3,
        "aligned_recall": 2 / 3,
        "median_seconds": 3,
    }
    summary = summarise(rows)
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert summary["pooled"]["registration_recall"] == 0.5


def test_each_curve_passes_through_the_reported_figure(rows):
    *curves, by_overlap = recall_curves(rows)
    found = [np.interp(curve.threshold, curve.x, curve.recall) for curve in curves]
    assert found == pytest.approx([5 / 8, 5 / 8, 3 / 4, 3 / 4, 2 / 3])
    assert by_overlap.recall[[1, 3]].tolist() == [0, 1]


def test_a_pair_without_an_estimate_is_a_miss_and_one_without_information_is_unscored():
    room = scene()
    pairs = ListedPair(2, 0, TRUTH, INFORMATION), ListedPair(3, 0, TRUTH)
    summary = summarise([Row(room, pair, None, score=missed(room, pair)) for pair in pairs])
    assert [summary[n] for n in ("registration_recall", "scored_pairs", "unscored_pairs")] == [
        0,
        1,
        1,
    ]
    assert [problem["source"] for problem in summary["problems"]] == ["3.ply"]
