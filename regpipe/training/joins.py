"""Fit the score by which `align` joins groups, on the joins that it proposes in known rooms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from regpipe.alignment.api import merge_nodes
from regpipe.alignment.edges import Edge, EdgeStore, Pair
from regpipe.alignment.joins import Join, Judge, Proposal, join_calibration, propose
from regpipe.alignment.merging import Merger
from regpipe.alignment.nodes import describe, survey
from regpipe.datasets.scenes import Scene
from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.datasets.simulator import simulate
from regpipe.errors import InputError
from regpipe.geometry.transforms import invert, random_pose, rigid, transform_points
from regpipe.jobs.batch import Batch, Track, untracked
from regpipe.jobs.cache import held
from regpipe.jobs.workers import ThreadWorkers
from regpipe.models.calibration import Part
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.search.poses import SAME_POSE
from regpipe.pipeline.search.runner import available_cores

_SCANS = 14  # of one real room in a set: it takes so many to meet its look-alike parts
_SIMULATED_SCANS = 8
_STRANGERS = 3  # scans of another room in it, whose joins to the first are all wrong
_SPREAD = 2  # times as many scans are drawn as are kept, which leaves narrow overlaps
_SHIFT = 2.0  # metres along each axis, of a scan's random pose
_FIRST_ROOM = HELD_OUT_SEED + 10**6  # past the simulated rooms that the verify stage is fitted on
_RIGHT = 1.5 * SAME_POSE  # voxels from a chain of listed poses, which drifts a little
_WRONG = 3 * SAME_POSE  # voxels; joins between the two are left out
_RIDGE = 0.5  # on the squared weights: a few hundred joins can be separable by chance
# More support never lowers a score, nor more violation raises it. `Judge.best_case` relies on that.
_BOUNDS = [(0, None), (0, None), (0, None), (None, 0), (None, None)]


class PosedScan(NamedTuple):
    points: np.ndarray
    pose: np.ndarray  # into its room's frame
    room: str


class Example(NamedTuple):
    features: np.ndarray
    is_right: bool


class _Recorder(Judge):
    """Keeps every join that it weighs. It refuses the wrong ones, so that groups stay right."""

    def __init__(self, calibration: Part, rooms: list[str], truth: list[np.ndarray]) -> None:
        super().__init__(calibration)
        self._rooms, self._truth = rooms, truth
        self.examples: dict[tuple[Edge, tuple[Pair, ...]], Example] = {}

    def _error(self, store: EdgeStore, edge: Edge) -> float:
        if self._rooms[edge.source] != self._rooms[edge.target]:
            return np.inf
        true = invert(self._truth[edge.target]) @ self._truth[edge.source]
        return store.gap(edge.pair, edge.pose, true)

    def weigh(self, store: EdgeStore, proposal: Proposal) -> Join:
        join, error = super().weigh(store, proposal), self._error(store, proposal.edge)
        if not _RIGHT <= error <= _WRONG:
            key = proposal.edge, tuple(proposal.witnesses)
            self.examples[key] = Example(join.features, error < _RIGHT)
        return replace(join, score=-np.inf) if error > _WRONG else join


def _real_scans(scene: Scene, count: int, rng: np.random.Generator) -> list[PosedScan]:
    """Up to `count` fragments that chains of listed pairs connect."""
    steps = [(pair.target, pair.source, pair.transform) for pair in scene.pairs]
    steps += [(second, first, invert(pose)) for first, second, pose in steps]
    poses = {steps[rng.integers(len(steps))][0]: np.eye(4)}
    while len(poses) < _SPREAD * count:
        onward = [step for step in steps if step[0] in poses and step[1] not in poses]
        if not onward:
            break
        known, new, pose = onward[rng.integers(len(onward))]
        poses[new] = poses[known] @ pose
    kept = rng.permutation(list(poses))[:count].tolist()
    return [PosedScan(scene.load(number), poses[number], scene.name) for number in kept]


def _simulated_scans(room: int, count: int) -> list[PosedScan]:
    views = simulate("room", _FIRST_ROOM + room, count)
    return [PosedScan(view.points, view.pose, f"simulated-{room}") for view in views]


def _sets(
    scenes: Sequence[Scene], real: int, simulated: int, rng: np.random.Generator
) -> Iterator[list[PosedScan]]:
    order = [scenes[index] for index in rng.permutation(len(scenes))]
    for own in islice(cycle(order), real):
        others = [scene for scene in order if scene is not own]
        strangers = (
            _real_scans(others[rng.integers(len(others))], _STRANGERS, rng) if others else []
        )
        yield _real_scans(own, _SCANS, rng) + strangers
    for room in rng.choice(10**6, (simulated, 2), replace=False).tolist():
        yield _simulated_scans(room[0], _SIMULATED_SCANS) + _simulated_scans(room[1], _STRANGERS)


def _contradicted(merger: Merger, least: float) -> Iterator[Proposal]:
    """The join that each likely search would have made, had it come before the right ones.

    Wrong joins of whole groups are what the score is for, and few arise unasked.
    """
    store = merger.store
    for edge in list(store.searched.values()):
        one, two = (merger.group_of[scan] for scan in edge.pair)
        if edge.log_odds < least or (one is two and store.agrees(edge, one.poses)):
            continue
        if one is two:
            cuts = [one.cut(joint) for joint in one.tree]
            apart = [c for c in cuts if (edge.source in c[0].poses) != (edge.target in c[0].poses)]
            one, two = max(apart, key=lambda cut: min(map(len, cut)))
        yield propose(store, edge, one.moved_to(two, edge), two.poses)


def record_joins(
    scans: Sequence[PosedScan], config: PipelineConfig, rng: np.random.Generator
) -> list[Example]:
    """Align the scans from random poses, and label each join that is proposed."""
    moves = [random_pose(rng, _SHIFT) for _ in scans]
    clouds = [transform_points(move, scan.points) for move, scan in zip(moves, scans, strict=True)]
    with ExitStack() as stack:
        cache = Path(stack.enter_context(TemporaryDirectory(prefix="regpipe-")))
        stack.callback(held.cache_clear)
        workers = stack.enter_context(closing(ThreadWorkers(config.threads or available_cores())))
        batch = Batch(config, cache, workers)
        surveyed = survey(batch, clouds, [scan.room for scan in scans])
        nodes = describe(batch, surveyed, Counter())
        truth = []
        for node in nodes:
            pose = scans[node.number].pose @ invert(moves[node.number])
            centre = transform_points(pose, surveyed.centres[node.number])
            truth.append(rigid(pose[:3, :3], centre / surveyed.voxel))
        rooms = [scans[node.number].room for node in nodes]
        recorder = _Recorder(join_calibration(config), rooms, truth)
        merger = merge_nodes(batch, nodes, recorder)
        for least in (0, -np.inf):  # A set that fools no search still has its unlikely poses.
            recorder.assess(merger.store, list(_contradicted(merger, least)), np.inf)
            if not all(example.is_right for example in recorder.examples.values()):
                break
    return list(recorder.examples.values())


def fit_logistic(examples: Sequence[Example]) -> Part:
    right = np.array([example.is_right for example in examples])
    if right.all() or not right.any():
        raise InputError("fitting the join score needs both right and wrong joins; use more sets")
    inputs = np.array([[*example.features, 1.0] for example in examples])

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        odds, weights = inputs @ parameters, np.append(parameters[:-1], 0)
        value = np.logaddexp(0, np.where(right, -odds, odds)).sum() + _RIDGE * weights @ weights
        return value, (expit(odds) - right) @ inputs + 2 * _RIDGE * weights

    best = minimize(loss, np.zeros(len(_BOUNDS)), jac=True, bounds=_BOUNDS).x
    return {"weights": best[:-1], "bias": np.array(best[-1])}


def fit_joins(
    scenes: list[Scene],
    config: PipelineConfig,
    track: Track = untracked,
    real_sets: int = 14,
    simulated_sets: int = 4,
) -> dict[str, np.ndarray]:
    """The calibration's part "join", from subsets of `scenes` and from simulated rooms.

    The witnesses' odds come from the verify stage, so fit that first. `config.seed` draws the sets.
    """
    rng = np.random.default_rng(config.seed)
    sets = _sets(scenes, real_sets, simulated_sets, rng)
    tracked = track(sets, real_sets * bool(scenes) + simulated_sets, "Aligning")
    return fit_logistic([join for scans in tracked for join in record_joins(scans, config, rng)])
