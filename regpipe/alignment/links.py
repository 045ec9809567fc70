"""Poses between pairs of scans, and the book that gets them from the workers and keeps them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.alignment.sketch import Poses, Sketch
from regpipe.alignment.tasks import Check, DescribeScan, Search
from regpipe.errors import RegpipeError
from regpipe.geometry.transforms import invert, rigid, rms_distance
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Record
from regpipe.pipeline.result import Verdict
from regpipe.pipeline.search.pair import SAME_POSE

Pair = tuple[int, int]  # source and target


@dataclass(frozen=True, eq=False)
class Link:
    """Lengths are in voxels from each scan's middle."""

    source: int
    target: int
    start: np.ndarray | None  # the predicted pose that was checked; None after a search
    pose: np.ndarray
    information: np.ndarray  # (6, 6), about the source's middle; a shared point counts 1
    log_odds: float
    overlap: float  # of the smaller scan
    rmse: float
    verdict: Verdict | None  # a search's
    confidence: float

    @property
    def pair(self) -> Pair:
        return self.source, self.target


def between(poses: Poses, pair: Pair) -> np.ndarray:
    """The pose of a pair's source in its target's frame."""
    return invert(poses[pair[1]]) @ poses[pair[0]]


def _link(pair: Pair, start: np.ndarray | None, record: Record) -> Link:
    # Shared area alone sets a link's weight, or a copy of a scan would outvote every other link.
    weighted = np.array(record["information"])
    information = weighted * record["shared_points"] / (np.trace(weighted[3:, 3:]) or 1)
    figures = {key: record[key] for key in ("log_odds", "overlap", "rmse")}
    return Link(
        *pair,
        start,
        np.array(record["pose"]),
        information,
        verdict=Verdict(record["verdict"]) if start is None else None,
        confidence=record.get("confidence", (1 + np.tanh(record["log_odds"] / 2)) / 2),
        **figures,
    )


class LinkBook:
    def __init__(
        self, batch: Batch, scans: Sequence[DescribeScan], sketches: Sequence[Sketch]
    ) -> None:
        self._batch, self._scans, self.sketches = batch, scans, sketches
        self._links: dict[Pair, list[Link]] = defaultdict(list)
        self.searched: dict[Pair, Link] = {}
        self.stage_seconds: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Link]:
        return (link for links in self._links.values() for link in links)

    def pair(self, first: int, second: int) -> Pair:
        """The smaller scan is the source."""
        source, target = sorted((first, second), key=lambda i: (self.sketches[i].cells, i))
        return source, target

    def gap(self, pair: Pair, first: np.ndarray, second: np.ndarray) -> float:
        """How far apart two poses of a pair put its source."""
        return rms_distance(first, second, self.sketches[pair[0]].points[::8])

    def near(self, pair: Pair, pose: np.ndarray, reach: float = SAME_POSE) -> Link | None:
        """The likeliest link that agrees with a pose."""
        close = (k for k in self._links.get(pair, []) if self.gap(pair, k.pose, pose) < reach)
        return max(close, key=lambda link: link.log_odds, default=None)

    def agrees(self, link: Link, poses: Poses) -> bool:
        return self.gap(link.pair, link.pose, between(poses, link.pair)) < SAME_POSE

    def _run(self, tasks: Sequence[Search | Check]) -> list[Record]:
        records = self._batch.run(None, tasks)
        for task, record in zip(tasks, records, strict=True):
            if "error" in record:
                files = f"{task.source.fragment.path} with {task.target.fragment.path}"
                raise RegpipeError(f"registering {files} failed: {record['error']}")
            self.stage_seconds.update(record["stage_seconds"])
        return records

    def search(self, pairs: Iterable[Pair]) -> None:
        pairs, tasks = sorted(set(pairs) - self.searched.keys()), []
        for source, target in pairs:
            start = rigid(np.eye(3), self.sketches[source].middle - self.sketches[target].middle)
            tasks.append(Search(self._scans[source], self._scans[target], _flat(start)))
        for pair, record in zip(pairs, self._run(tasks), strict=True):
            self.searched[pair] = _link(pair, None, record)
            self._links[pair].append(self.searched[pair])

    def _is_known(self, pair: Pair, pose: np.ndarray) -> bool:
        starts = (link.start for link in self._links.get(pair, []) if link.start is not None)
        tried = any(self.gap(pair, start, pose) < SAME_POSE / 2 for start in starts)
        return tried or self.near(pair, pose) is not None

    def check(self, predictions: Iterable[tuple[Pair, np.ndarray]]) -> None:
        """Refine each predicted pose, unless a link already answers for it."""
        new = [prediction for prediction in predictions if not self._is_known(*prediction)]
        tasks = [Check(self._scans[s], self._scans[t], _flat(pose)) for (s, t), pose in new]
        for (pair, pose), record in zip(new, self._run(tasks), strict=True):
            self._links[pair].append(_link(pair, pose, record))


def _flat(pose: np.ndarray) -> tuple[float, ...]:
    return tuple(pose.ravel().tolist())
