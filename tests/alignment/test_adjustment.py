import numpy as np

from regpipe.alignment.adjustment import PairFit, adjust_poses
from regpipe.alignment.edges import relative_pose
from regpipe.alignment.network import _bridges
from regpipe.alignment.stored_poses import refuted_scans
from regpipe.geometry.motions import screw, small_motion
from regpipe.geometry.transforms import invert, random_pose

FREE = np.ones(6, bool)
SIGMAS = np.array([1e-3, 1e-3, 2e-3, 0.01, 0.02, 0.01])


def network(seed):
    rng = np.random.default_rng(seed)
    truth = {scan: random_pose(np.random.default_rng(scan), 30) for scan in range(6)}
    pairs = [(i, j) for i in range(6) for j in range(i)]
    noises = (screw(np.zeros(3), rng.normal(0, SIGMAS)) for _ in pairs)
    return truth, [
        PairFit(pair, relative_pose(truth, pair) @ noise, np.diag(SIGMAS**-2))
        for pair, noise in zip(pairs, noises, strict=True)
    ]


def test_the_covariances_predict_the_errors():
    squares = []
    for seed in range(12):
        truth, fits = network(seed)
        poses, covariances = adjust_poses(truth, fits, [0], FREE)
        errors = {scan: small_motion(invert(truth[scan]) @ poses[scan]) for scan in range(1, 6)}
        squares += [e @ np.linalg.solve(covariances[scan], e) / 6 for scan, e in errors.items()]
    assert 0.7 < np.mean(squares) < 1.3


def test_a_blunder_keeps_its_own_misclosure():
    truth, fits = network(0)
    fits[4] = fits[4]._replace(pose=fits[4].pose @ screw(np.zeros(3), np.eye(6)[3]))
    poses, _ = adjust_poses(truth, fits, [0, 5], FREE)
    sizes = [np.linalg.norm(fit.misclosure(poses)) for fit in fits]
    assert sizes.pop(4) > 0.95
    assert max(sizes) < 0.1
    np.testing.assert_array_equal(poses[5], truth[5])


def test_a_link_is_in_no_loop_unless_pairs_or_fixed_scans_close_one():
    pairs = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)]
    assert _bridges(pairs, [0]) == {frozenset((2, 3)), frozenset((3, 4))}
    assert _bridges(pairs, [0, 3]) == {frozenset((3, 4))}


def test_stored_poses_are_dropped_singly_or_if_most_are_wrong_altogether():
    frame = dict.fromkeys(range(5), np.eye(4))
    assert refuted_scans(frame, {(0, 1): True, (1, 2): False}) == {2}
    assert refuted_scans(frame, {(0, 1): False, (1, 2): False}) == set(frame)
