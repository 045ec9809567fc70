import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from regpipe.io.poses import from_matrix, to_matrix

HALF_TURNS = Rotation.from_rotvec(np.pi * np.array([*np.eye(3), [0.6, -0.8, 0]]))


@pytest.mark.parametrize(
    "turns", [Rotation.random(20, np.random.default_rng(0)), HALF_TURNS], ids=["any", "half"]
)
def test_quaternions_agree_with_scipy_at_any_length_and_after_rounding(turns):
    for turn in turns:
        quaternion = np.roll(turn.as_quat(), 1)
        pose = to_matrix([1, 2, 3], (3 * quaternion).tolist())
        np.testing.assert_allclose(pose[:3], np.c_[turn.as_matrix(), [1, 2, 3]], atol=1e-12)
        position, found = from_matrix(pose.round(4))
        assert position == [1, 2, 3]
        assert np.linalg.norm(found) == pytest.approx(1, abs=1e-12)
        np.testing.assert_allclose(np.sign(found @ quaternion) * quaternion, found, atol=1e-4)


def test_no_turn_is_exact():
    assert str(from_matrix(np.eye(4))[1]) == "[1.0, 0.0, 0.0, 0.0]"
    for quaternion in ([1, 0, 0, 0], [0, 0, 0, 0]):
        np.testing.assert_array_equal(to_matrix([0, 0, 0], quaternion), np.eye(4))
