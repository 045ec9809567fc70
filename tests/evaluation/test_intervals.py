import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from regpipe.evaluation.intervals import change_interval, mean_interval, share_interval


@pytest.mark.parametrize("passed", [0, 17, 20])
def test_one_scene_gets_wilsons_interval(passed):
    expected = binomtest(passed, 20).proportion_ci(method="wilson")
    assert share_interval([[1] * passed + [0] * (20 - passed)]) == pytest.approx(expected)


def test_one_scene_gets_students_interval():
    values = [0.1, 0.4, 0.2, 0.7]
    assert mean_interval([values]) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert mean_interval([[0.1]]) is None


def test_intervals_cover_a_mean_over_unequal_scenes():
    rng, shares, changes = np.random.default_rng(0), [], []
    for _ in range(400):
        low, high = share_interval([rng.random(count) < 0.8 for count in (15, 120)])
        shares.append(low <= 0.8 <= high)
        drawn = [rng.choice([-1, 0, 1], count, p=[0.1, 0.6, 0.3]) for count in (15, 120)]
        low, high = change_interval(drawn)
        changes.append(low <= 0.2 <= high)
    assert 0.92 < np.mean(shares) < 0.98
    assert 0.92 < np.mean(changes) < 0.98


def test_equal_runs_on_few_pairs_prove_little():
    assert change_interval([[0] * 10]) == pytest.approx((-0.278, 0.278), abs=1e-3)
