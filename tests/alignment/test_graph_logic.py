"""Merging on a ring of scans whose pairs are made up, so that chosen ones can be wrong."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from regpipe.alignment.edges import EdgeStore, relative_pose
from regpipe.alignment.joins import Judge, join_calibration, propose
from regpipe.alignment.merging import Hints, Merger
from regpipe.alignment.overlap import CoarseScan, Violation
from regpipe.alignment.pair_tasks import Check, Register, Search
from regpipe.alignment.pose_graph import Group, inlier_edges, optimise_poses, with_loops_closed
from regpipe.geometry.transforms import rigid
from regpipe.geometry.viewpoints import DepthMap
from regpipe.pipeline.config import PipelineConfig

STEP = 12.0  # voxels between neighbours, which are 40 wide
AMBIGUOUS = "ambiguous", 0.5
LOST = {"verdict": "failed", "confidence": 0.0, "log_odds": -10.0, "pose": np.eye(4)}
JUDGE = Judge(join_calibration(PipelineConfig()))


class Ring:
    """Stands in for the batch. A scan overlaps the next two on either side."""

    def __init__(self, count, lies=None, bias=0.0, verdicts=None):
        self.verdicts = verdicts or {}  # a search's verdict and confidence, by pair
        self.count, self.lies, self.bias, self.calls = count, lies or {}, bias, Counter()
        turns = Rotation.from_rotvec(np.outer(np.arange(count) / count, [0, 0, 2 * np.pi]))
        radius = count * STEP / (2 * np.pi)
        self.truth = {i: rigid(r, radius * r[:, 0]) for i, r in enumerate(turns.as_matrix())}
        points = np.random.default_rng(0).uniform(-1, 1, (600, 3)) * [10, 20, 1]
        unseen = DepthMap(np.zeros(3), np.full(64, np.inf, np.float32), 8, 0.0)
        coarse = CoarseScan(points, 23.0, 2400, np.zeros(3), unseen)
        self.store = EdgeStore(self, range(count), [coarse] * count)

    def apart(self, i, j):
        return np.minimum((i - j) % self.count, (j - i) % self.count)

    def run(self, title, tasks):
        self.calls.update(type(task).__name__ for task in tasks)
        return [self._answer(task) for task in tasks]

    def _answer(self, task):
        pair = task.source, task.target
        pose, odds = relative_pose(self.truth, pair), 9.0
        pose[2, 3] += self.bias * (1 if (pair[1] - pair[0]) % self.count <= 2 else -1)
        if isinstance(task, Search) and pair in self.lies:
            pose, odds = self.lies[pair], 10.0
        elif self.apart(*pair) > 2:
            pose, odds = rigid(np.eye(3), np.full(3, 1000.0)), -10.0
        usual = ("aligned", 1.0) if odds > 0 else ("failed", 0.0)
        verdict, confidence = self.verdicts.get(pair, usual)
        return {
            "pose": pose,
            "log_odds": odds,
            "verdict": verdict,
            "confidence": confidence,
            "information": np.diag([100.0, 100, 100, 1, 1, 1]),
            "shared_points": 1000,
            "overlap": 0.5,
            "rmse": 0.1,
            "stage_seconds": {},
        }

    def merged(self, judge=JUDGE, hints=None):
        scans = np.arange(self.count)
        merger = Merger(self.store, -self.apart(scans[:, None], scans), judge, hints)
        merger.run()
        return merger

    def worst_gap(self, group):
        pairs = [(i, (i + 1) % self.count) for i in range(self.count)]
        return max(
            self.store.gap(p, relative_pose(group.poses, p), relative_pose(self.truth, p))
            for p in pairs
        )


def test_work_grows_in_step_with_the_scans():
    small, large = Ring(15), Ring(60)
    for ring in (small, large):
        (group,) = ring.merged().groups
        assert ring.worst_gap(group) < 0.01
    assert large.calls.total() <= 4.5 * small.calls.total()


def test_a_sure_pair_that_its_loops_contradict_is_dropped():
    ring = Ring(12, lies={(3, 4): np.eye(4), (7, 9): np.eye(4)})
    (group,) = ring.merged().groups
    assert ring.worst_gap(group) < 0.01
    assert ring.store.searched[3, 4] not in inlier_edges(ring.store, group)


def test_a_wrong_join_is_undone_once_more_scans_speak_against_it():
    ring = Ring(12, lies={(0, 6): np.eye(4)})
    merger = Merger(ring.store, np.zeros((12, 12)), JUDGE)
    ring.store.search([(0, 6), *((i, i + 1) for i in range(11))])
    halves = []
    for first in (0, 6):
        scans = range(first, first + 6)
        tree = tuple(ring.store.searched[i, i + 1] for i in scans[:-1])
        halves.append(Group({i: ring.truth[i] for i in scans}, tree))
    merger.group_of = [halves[0].joined(halves[1], ring.store.searched[0, 6])] * 12
    merger.run()
    (group,) = merger.groups
    assert ring.worst_gap(group) < 0.01


def test_closing_a_loop_spreads_its_drift():
    ring = Ring(20, bias=0.3)
    ring.store.search([(i, i + 1) for i in range(19)] + [(0, 19)])
    chain = Group.single(0)
    for i in range(19):
        chain = chain.joined(Group.single(i + 1), ring.store.searched[i, i + 1])
    assert ring.worst_gap(chain) > 5
    assert ring.worst_gap(with_loops_closed(ring.store, chain)) < 0.5


def two_rooms(viewers, bridges):
    """Scans 0 and 1 of a floor, and 2 and 3 of one with shelves. The pairs across them fit.

    The `viewers` saw, from above, that there are no shelves. Only the `bridges` are `aligned`.
    """
    others = {(0, 2), (1, 2), (1, 3)} - set(bridges)
    ring = Ring(12, verdicts=dict.fromkeys(others, ("failed", 0.3)))
    floor = ring.store.coarse[0]
    seen = DepthMap(np.array([0, 0, 200.0]), np.full(64, 200, np.float32), 8, 0.0)
    bare = [floor._replace(depths=seen) if scan in viewers else floor for scan in (0, 1)]
    shelves = [floor.points + np.array([0, 0, height]) for height in (0, 7, 10, 13)]
    furnished = floor._replace(points=np.concatenate(shelves))
    ring.store = EdgeStore(ring, range(4), [*bare, furnished, furnished])
    ring.store.search([(0, 1), (2, 3)])
    merger = Merger(ring.store, np.zeros((4, 4)), JUDGE)
    for i in (0, 2):
        group = Group.single(i).joined(Group.single(i + 1), ring.store.searched[i, i + 1])
        merger.group_of[i : i + 2] = group, group
    merger.run()
    return sorted(sorted(group.poses) for group in merger.groups)


def test_surfaces_in_space_seen_empty_stop_a_join_that_its_pairs_favour():
    assert two_rooms(viewers=[], bridges=[(1, 2)]) == [[0, 1, 2, 3]]
    assert two_rooms(viewers=[0, 1], bridges=[(1, 2)]) == [[0, 1], [2, 3]]


def test_independent_bridges_outweigh_one_scans_free_space_but_not_two():
    independent, through_one_scan = [(0, 2), (1, 3)], [(0, 2), (1, 2)]
    assert two_rooms([1], independent) == [[0, 1, 2, 3]]
    assert two_rooms([1], through_one_scan) == [[0, 1], [2, 3]]
    assert two_rooms([0, 1], independent) == [[0, 1], [2, 3]]


def pairs_of(scan, count=12):
    return [tuple(sorted((scan, (scan + step) % count))) for step in (-2, -1, 1, 2)]


def all_pairs(count=12):
    return {pair for scan in range(count) for pair in pairs_of(scan, count)}


def test_ambiguous_pairs_place_nothing_although_their_loops_close():
    ring = Ring(12, verdicts=dict.fromkeys(all_pairs(), AMBIGUOUS))
    assert [len(group) for group in ring.merged().groups] == [1] * 12


@pytest.mark.parametrize("confidence", [0.5, 0.8])
def test_a_scan_whose_pairs_are_all_ambiguous_stays_apart(confidence):
    ring = Ring(12, verdicts=dict.fromkeys(pairs_of(5), ("ambiguous", confidence)))
    assert list(ring.merged().groups[-1].poses) == [5]


@pytest.mark.parametrize(("others", "placed"), [(AMBIGUOUS, 11), (("failed", 0.3), 12)])
def test_ambiguous_pairs_do_not_bear_out_a_doubtful_one(others, placed):
    ring = Ring(12, verdicts=dict.fromkeys(pairs_of(5), others) | {(4, 5): ("failed", 0.7)})
    assert len(ring.merged().groups[0]) == placed


def test_a_join_that_an_ambiguous_pair_proposed_hangs_on_the_aligned_one():
    """Or else undoing another join could leave the scan on the ambiguous pair alone."""
    likeliest = {pair: relative_pose(Ring(12).truth, pair) for pair in pairs_of(5)[:3]}
    ring = Ring(12, likeliest, verdicts=dict.fromkeys(likeliest, AMBIGUOUS))
    ring.store.search(all_pairs())
    merger = Merger(ring.store, np.zeros((12, 12)), JUDGE)
    tree = tuple(ring.store.searched[ring.store.pair(i % 12, (i + 1) % 12)] for i in range(6, 16))
    rest = Group({scan: pose for scan, pose in ring.truth.items() if scan != 5}, tree)
    merger.group_of = [Group.single(5) if scan == 5 else rest for scan in range(12)]
    merger.run()
    (group,) = merger.groups
    assert [edge.pair for edge in group.tree if 5 in edge.pair] == [(5, 7)]


def test_ambiguous_pairs_that_are_a_stair_off_do_not_drag_a_scan():
    pairs, shifted = pairs_of(5)[:3], Ring(12).truth
    shifted[5] = rigid(np.eye(3), np.array([0, 0, 7.0])) @ shifted[5]
    lies = {pair: relative_pose(shifted, pair) for pair in pairs}
    ring = Ring(12, lies, verdicts=dict.fromkeys(pairs, AMBIGUOUS))
    ring.store.search(all_pairs())
    tree = [(i, i + 1) for i in range(11) if i not in (4, 5)] + [(4, 6), (5, 7)]
    group = Group(ring.truth, tuple(ring.store.searched[pair] for pair in tree))
    assert ring.worst_gap(with_loops_closed(ring.store, group)) < 0.01


def test_the_optimum_does_not_depend_on_which_way_the_scans_axes_point():
    def misclosures(axes):
        """Of a loop of three scans of walls, which fails to close along their normal."""
        information = np.diag([1e5, 1e5, 1e5, *np.array([500.0, 490, 10])[axes]])
        shifts = {(0, 1): 0.0, (1, 2): 0.0, (0, 2): 1.5}
        ring = Ring(12)
        ring.store.search(shifts)
        edges = [
            replace(
                ring.store.searched[pair],
                pose=rigid(np.eye(3), np.array([shift, 0, 0])[axes]),
                information=information * (1 - 0.1 * sum(pair)),
            )
            for pair, shift in shifts.items()
        ]
        poses = optimise_poses(dict.fromkeys(range(3), np.eye(4)), edges, 1.5)
        return [ring.store.gap(e.pair, e.pose, relative_pose(poses, e.pair)) for e in edges]

    level, on_its_side = misclosures([0, 1, 2]), misclosures([1, 2, 0])
    np.testing.assert_allclose(level, on_its_side, atol=0.01)
    assert min(level) > 0.25, "each edge takes a share"


def test_a_slight_free_space_violation_lowers_a_joins_score():
    ring = Ring(12)
    ring.store.search([(0, 1)])
    proposal = propose(ring.store, ring.store.searched[0, 1], *({i: ring.truth[i]} for i in (0, 1)))
    clean, violated = (
        JUDGE.weigh(ring.store, proposal._replace(violation=Violation(share, share))).score
        for share in (0.0, 0.3)
    )
    assert 0 < violated < clean - 1


class Doubtful(Ring):
    """Searches of scan 5 are as `change` makes them; so are checks of it, given their start."""

    def __init__(self, change):
        super().__init__(12)
        self.change = change

    def _answer(self, task):
        record = super()._answer(task)
        is_near = 5 in (task.source, task.target) and record["log_odds"] > 0
        return record | self.change(task, record) if is_near else record


def test_a_pair_that_only_its_own_voxel_size_finds_is_joined():
    ring = Doubtful(lambda task, _: LOST if type(task) is Search else {})
    (group,) = ring.merged().groups
    assert ring.worst_gap(group) < 0.01
    assert ring.calls[Register.__name__] == 2


@pytest.mark.parametrize(
    ("confidence", "odds", "is_ordered", "groups"),
    [(0.999, -2, False, 1), (0.999, -9, False, 2), (0.95, -2, False, 2), (0.95, -2, True, 1)],
)
def test_silent_witnesses_do_not_outvote_a_pair_beyond_doubt(confidence, odds, is_ordered, groups):
    def change(task, _):
        if (task.source, task.target) == (4, 5):
            return {"confidence": confidence, "log_odds": 3.0}
        return {"verdict": "failed", "confidence": 0.0, "log_odds": odds}

    assert len(Doubtful(change).merged(hints=Hints(is_ordered=is_ordered)).groups) == groups


@pytest.mark.parametrize(("repeats_for_all", "groups"), [(False, 1), (True, 2)])
def test_a_loop_decides_between_a_pairs_alternatives(repeats_for_all, groups):
    truth = Ring(12).truth
    twin = truth | {5: rigid(np.eye(3), np.array([0, 0, 4.5])) @ truth[5]}

    def change(task, record):
        pair = task.source, task.target
        poses = [relative_pose(twin, pair), record["pose"]]
        if isinstance(task, Check):
            is_twin = np.allclose(np.reshape(task.start, (4, 4)), poses[0], atol=0.1)
            return {"pose": poses[0], "log_odds": 9 if repeats_for_all else -9} if is_twin else {}
        torn = {"verdict": "ambiguous", "confidence": 0.5, "pose": poses[0], "alternatives": poses}
        return torn if pair == (4, 5) else LOST

    ring = Doubtful(change)
    ring.store.coarse[:] = [c._replace(points=c.points * [1, 1, 8]) for c in ring.store.coarse]
    assert len(found := ring.merged().groups) == groups
    assert repeats_for_all or ring.worst_gap(found[0]) < 0.01


def test_fixed_scans_keep_their_poses_while_loops_close():
    ring = Ring(12, bias=0.1)
    fixed = {scan: ring.truth[scan] for scan in (0, 6)}
    (group,) = ring.merged(hints=Hints(fixed=fixed)).groups
    np.testing.assert_allclose(*(relative_pose(p, (6, 0)) for p in (group.poses, fixed)), atol=1e-9)
    assert ring.worst_gap(group) < 0.3
