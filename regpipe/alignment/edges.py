"""Edges: the poses between pairs of scans, and the store that gets them from the workers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.alignment.overlap import CoarseScan, Poses
from regpipe.alignment.pair_tasks import Check, Confirm, Fit, Inspect, Register, Search, flat
from regpipe.alignment.tasks import DescribeScan
from regpipe.errors import RegpipeError
from regpipe.geometry.transforms import invert, rigid, rms_distance
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Record
from regpipe.pipeline.result import Verdict
from regpipe.pipeline.search.poses import SAME_POSE

Pair = tuple[int, int]  # source and target

_GAP_STRIDE = 8  # one of so many coarse points is enough to compare two poses


@dataclass(frozen=True, eq=False)
class Edge:
    """Lengths are in voxels from each scan's centre."""

    source: int
    target: int
    start: np.ndarray | None  # the predicted pose that was checked; None after a search
    pose: np.ndarray
    information: np.ndarray  # (6, 6), about the source's centre; a shared point counts 1
    log_odds: float
    overlap: float  # of the smaller scan
    rmse: float
    verdict: Verdict | None  # a search's
    confidence: float
    alternatives: tuple[np.ndarray, ...] = ()  # an ambiguous search's poses

    @property
    def pair(self) -> Pair:
        return self.source, self.target

    @property
    def is_ambiguous(self) -> bool:
        return self.verdict is Verdict.AMBIGUOUS


def relative_pose(poses: Poses, pair: Pair) -> np.ndarray:
    """The pose of a pair's source in its target's frame."""
    return invert(poses[pair[1]]) @ poses[pair[0]]


def _edge(pair: Pair, start: np.ndarray | None, record: Record) -> Edge:
    # Shared area alone sets an edge's weight, or a copy of a scan would outvote every other edge.
    weighted = np.array(record["information"])
    information = weighted * record["shared_points"] / (np.trace(weighted[3:, 3:]) or 1)
    figures = {key: record[key] for key in ("log_odds", "overlap", "rmse")}
    return Edge(
        *pair,
        start,
        np.array(record["pose"]),
        information,
        verdict=Verdict(record["verdict"]) if start is None else None,
        confidence=record.get("confidence", (1 + np.tanh(record["log_odds"] / 2)) / 2),
        alternatives=tuple(map(np.array, record.get("alternatives", ()))),
        **figures,
    )


class EdgeStore:
    """Every edge that was measured. A pair has one search that counts, and any number of checks."""

    def __init__(
        self, batch: Batch, scans: Sequence[DescribeScan], coarse: Sequence[CoarseScan]
    ) -> None:
        self._batch, self._scans, self.coarse = batch, scans, coarse
        self._edges: dict[Pair, list[Edge]] = defaultdict(list)
        self.searched: dict[Pair, Edge] = {}
        self.confirmed: set[Pair] = set()  # whose given pose was tried
        self.vouched: set[Pair] = set()  # of which more than a search says that they overlap
        self.registered: set[Pair] = set()  # that were searched at their own voxel sizes
        self.stage_seconds: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Edge]:
        return (edge for edges in self._edges.values() for edge in edges)

    def pair(self, first: int, second: int) -> Pair:
        """The smaller scan is the source."""
        source, target = sorted((first, second), key=lambda i: (self.coarse[i].cells, i))
        return source, target

    def gap(self, pair: Pair, first: np.ndarray, second: np.ndarray) -> float:
        """How far apart two poses of a pair put its source."""
        return rms_distance(first, second, self.coarse[pair[0]].points[::_GAP_STRIDE])

    def near(self, pair: Pair, pose: np.ndarray, reach: float = SAME_POSE) -> Edge | None:
        """The likeliest edge that agrees with a pose."""
        close = (
            edge for edge in self._edges.get(pair, []) if self.gap(pair, edge.pose, pose) < reach
        )
        return max(close, key=lambda edge: edge.log_odds, default=None)

    def agrees(self, edge: Edge, poses: Poses) -> bool:
        return self.gap(edge.pair, edge.pose, relative_pose(poses, edge.pair)) < SAME_POSE

    def is_ambiguous(self, pair: Pair) -> bool:
        return pair in self.searched and self.searched[pair].is_ambiguous

    def is_aligned(self, pair: Pair) -> bool:
        return pair in self.searched and self.searched[pair].verdict is Verdict.ALIGNED

    def _run(
        self, tasks: Sequence[Search | Check | Fit | Inspect], title: str | None = None
    ) -> list[Record]:
        records = self._batch.run(title, tasks)
        for task, record in zip(tasks, records, strict=True):
            if "error" in record:
                files = f"{task.source.fragment.path} with {task.target.fragment.path}"
                raise RegpipeError(f"registering {files} failed: {record['error']}")
            self.stage_seconds.update(record["stage_seconds"])
        return records

    def _ends(self, pair: Pair) -> tuple[DescribeScan, DescribeScan]:
        return self._scans[pair[0]], self._scans[pair[1]]

    def _found(self, kind: type[Search], pairs: Sequence[Pair]) -> list[Edge]:
        shifts = (
            self.coarse[source].centre - self.coarse[target].centre for source, target in pairs
        )
        starts = (flat(rigid(np.eye(3), shift)) for shift in shifts)
        tasks = [kind(*self._ends(pair), start) for pair, start in zip(pairs, starts, strict=True)]
        return [_edge(p, None, record) for p, record in zip(pairs, self._run(tasks), strict=True)]

    def _keep(self, search: Edge) -> None:
        self.searched[search.pair] = search
        self._edges[search.pair].append(search)

    def search(self, pairs: Iterable[Pair]) -> None:
        for edge in self._found(Search, sorted(set(pairs) - self.searched.keys())):
            self._keep(edge)

    def register(self, pairs: Iterable[Pair]) -> None:
        """Search again, at each pair's own voxel sizes. Only an `aligned` result is news."""
        new = sorted(pair for pair in set(pairs) - self.registered if not self.is_aligned(pair))
        self.registered.update(new)
        for edge in self._found(Register, new):
            if edge.verdict is Verdict.ALIGNED or edge.pair not in self.searched:
                self._keep(edge)

    def confirm(self, starts: Mapping[Pair, np.ndarray], reach: float) -> None:
        """Refine given poses. One that is `aligned` within `reach` voxels stands for a search."""
        new = sorted(pair for pair in starts.keys() - self.confirmed if not self.is_aligned(pair))
        self.confirmed.update(new)
        tasks = [Confirm(*self._ends(pair), flat(starts[pair]), reach) for pair in new]
        for pair, record in zip(new, self._run(tasks), strict=True):
            edge = _edge(pair, None, record)
            if edge.verdict is Verdict.ALIGNED and self.gap(pair, edge.pose, starts[pair]) < reach:
                self._keep(edge)
                self.vouched.add(pair)

    def at(
        self, kind: type[Fit | Inspect], title: str, pairs: Sequence[Pair], poses: Poses
    ) -> list[Record]:
        """Run a task on each pair, at the pose that `poses` give it."""
        return self._run(
            [kind(*self._ends(p), flat(relative_pose(poses, p))) for p in pairs], title
        )

    def _is_known(self, pair: Pair, pose: np.ndarray) -> bool:
        starts = (edge.start for edge in self._edges.get(pair, []) if edge.start is not None)
        tried = any(self.gap(pair, start, pose) < SAME_POSE / 2 for start in starts)
        return tried or self.near(pair, pose) is not None

    def check(self, predictions: Iterable[tuple[Pair, np.ndarray]]) -> None:
        """Refine each predicted pose, unless an edge already answers for it."""
        new = [prediction for prediction in predictions if not self._is_known(*prediction)]
        tasks = [Check(*self._ends(pair), flat(pose)) for pair, pose in new]
        for (pair, pose), record in zip(new, self._run(tasks), strict=True):
            self._edges[pair].append(_edge(pair, pose, record))
