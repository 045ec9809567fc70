import numpy as np
import pytest

from regpipe import InputError, OutputError
from regpipe.geometry.transforms import random_pose
from regpipe.io.trajectories import GraphEdge, read_trajectory, write_g2o, write_trajectory

POSES = {scan: random_pose(np.random.default_rng(scan), 5e6) for scan in range(3)}


@pytest.mark.parametrize("name", ["p.log", "p.tum", "p.kitti", "p.txt"])
def test_poses_come_back(tmp_path, name):
    write_trajectory(tmp_path / name, POSES, 3)
    found = read_trajectory(tmp_path / name, 3)
    np.testing.assert_allclose(list(found.values()), list(POSES.values()), rtol=0, atol=1e-12)


def test_only_kitti_cannot_leave_a_scan_out(tmp_path):
    write_trajectory(tmp_path / "p.tum", {2: POSES[2]}, 3)
    assert list(read_trajectory(tmp_path / "p.tum", 3)) == [2]
    with pytest.raises(OutputError, match="every scan"):
        write_trajectory(tmp_path / "p.kitti", {2: POSES[2]}, 3)


def test_tum_with_real_stamps_goes_by_order(tmp_path):
    (tmp_path / "p").write_text("# stamp\n1305031102.1 1 2 3 0 0 1 0\n1305031102.2 0 0 0 0 0 0 1\n")
    half_turn = [[-1, 0, 0, 1], [0, -1, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(read_trajectory(tmp_path / "p", 2)[0], half_turn)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5 0 0 0 0 0 0 1\n", "1 poses for 2 scans"),
        ("0 0 0 0 0 0 0 1\n1 0 0\n", "line 2 should be 8"),
        ("0 0 0 0 0 0 0 0\n", "unit quaternion"),
        ("0 nan 0 0 0 0 0 1\n", "NaN"),
        ("2 0 0 0 0 2 0 0 0 0 2 0\n" * 2, "scales"),
        ("0 1 2\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n", "pairs of scans"),
        ("5 5 9\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n", "scan 5"),
    ],
)
def test_bad_trajectories_are_named(tmp_path, text, message):
    (tmp_path / "p.txt").write_text(text)
    with pytest.raises(InputError, match=rf"p\.txt: .*{message}"):
        read_trajectory(tmp_path / "p.txt", 2)


def test_g2o_weighs_the_shift_first_and_half_the_turn(tmp_path):
    edge = GraphEdge(1, 0, np.eye(4), np.diag([1.0, 2, 3, 4, 5, 6]))
    write_g2o(tmp_path / "g.g2o", POSES, [edge], [0])
    *_, line, last = (tmp_path / "g.g2o").read_text().splitlines()
    information = np.zeros((6, 6))
    information[np.triu_indices(6)] = line.split()[10:]
    assert (line.split()[:3], last) == (["EDGE_SE3:QUAT", "0", "1"], "FIX 0")
    assert np.array_equal(information, np.diag([4, 5, 6, 4, 8, 12]))
