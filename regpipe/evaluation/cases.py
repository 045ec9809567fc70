"""Pairs with a known answer, from real rooms and from the simulator, as one kind of thing."""

from typing import NamedTuple

import numpy as np

from regpipe.datasets.scenes import Scene
from regpipe.datasets.simulator import CASE_KINDS, simulate_case
from regpipe.evaluation.validation import draw_trial, touching
from regpipe.geometry.transforms import invert, rms_distance, transform_points

ROOM_KINDS = ("listed", "narrow", "apart")
_RIGHT_TURN = 1 + 2 * np.cos(np.radians(20))  # the trace of two rotations' difference


class Labelled(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    poses: list[np.ndarray]  # every right one
    shared: np.ndarray  # a sample of the source's points in the overlap
    is_unique: bool  # whether one pose is right, and the scans show which

    def is_right(self, transform: np.ndarray, tolerance: float) -> bool:
        """Within `tolerance` over the overlap, as an RMS."""
        return any(
            np.sum(pose[:3, :3] * transform[:3, :3]) > _RIGHT_TURN
            and rms_distance(pose, transform, self.shared) < tolerance
            for pose in self.poses
        )


def labelled(kind: str, seed: int, rooms: list[Scene]) -> Labelled:
    """One of `ROOM_KINDS`, drawn from `rooms`, or one of the simulator's `CASE_KINDS`."""
    if kind not in CASE_KINDS:
        trial = draw_trial(rooms, kind, np.random.default_rng([seed, ROOM_KINDS.index(kind)]))
        poses = [] if trial.transform is None else [trial.transform]
        return Labelled(trial.source, trial.target, poses, trial.shared, bool(poses))
    case = simulate_case(kind, seed)
    shared = case.source[:500]
    if case.poses:
        # Either scan may be the larger, of which a sample would miss the overlap.
        moved = transform_points(case.poses[0], case.source)
        found = np.concatenate([touching(moved, case.target)[0], touching(case.target, moved)[0]])
        shared = transform_points(invert(case.poses[0]), found) if len(found) >= 10 else shared
    return Labelled(case.source, case.target, case.poses, shared, case.expect == "aligned")
