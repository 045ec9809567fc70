"""The pose graph's nodes: a set's scans, each read and described once at one voxel size."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.alignment.inputs import is_empty, is_path
from regpipe.alignment.overlap import CoarseScan
from regpipe.alignment.tasks import DescribeScan, KeepRealPoints, StationFragment, SurveyScan
from regpipe.errors import InputError
from regpipe.io import Table, load_scan, write_points
from regpipe.io.stations import StationPath
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Fragment, Record
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.scan import shared_voxel

_LARGEST_RATIO = 12.0  # of a scan's own voxel to the typical one: 150 times the area


class Surveyed(NamedTuple):
    fragments: list[Fragment]
    centres: np.ndarray  # (N, 3)
    ratios: np.ndarray  # (N,): each scan's size over the typical one; NaN for an empty station
    voxel: float
    originals: list[int]  # for each scan, the first one with the same points: itself, if no copy

    def frame(self, scan: int) -> Frame:
        return Frame(self.centres[scan], self.voxel)


class Node(NamedTuple):
    """A scan that could be described. A copy is no node, or it would vouch for its original."""

    number: int  # among the scans given
    task: DescribeScan
    coarse: CoarseScan
    descriptors: np.ndarray


def _fragment(batch: Batch, source: Any, name: str, of: Callable[[Path], Fragment]) -> Fragment:
    """Workers read files, so points in memory go to the cache, as do those of a `Table`."""
    if isinstance(source, StationPath):
        whole = of(Path(source))
        return StationFragment(whole.path, whole.content, None, source.number)
    if is_path(source) and not isinstance(source, Table):
        return of(Path(source))
    points = load_scan(source, name)
    path = batch.job.file(hashlib.sha256(points.data).hexdigest(), ".npy")
    write_points(path, points)
    return Fragment.of(path)


def _checked(record: Record, fragment: Fragment) -> Record:
    if "error" in record:
        is_named = record["error"].startswith(str(fragment.path))
        raise InputError(record["error"] if is_named else f"{fragment.path}: {record['error']}")
    return record


def survey(
    batch: Batch, sources: Sequence[Any], names: Sequence[str], factors: np.ndarray | None = None
) -> Surveyed:
    """`factors` is (N, 3), and takes the scans' axes to one unit."""
    of = cache(Fragment.of)  # which reads the whole file
    fragments = [_fragment(batch, *given, of) for given in zip(sources, names, strict=True)]
    if factors is not None:
        rows = zip(fragments, factors.tolist(), strict=True)
        fragments = [replace(fragment, factors=tuple(row)) for fragment, row in rows]
    tasks = [SurveyScan(f) for f, s in zip(fragments, sources, strict=True) if not is_empty(s)]
    if not tasks:
        raise InputError(f"{names[0]}: has too few points to align")
    read, nothing = iter(batch.run("Reading", tasks)), {"voxel": np.nan, "finest": np.nan}
    records: list[Record] = [
        nothing | {"middle": [0.0] * 3, "points_hash": name}
        if is_empty(s)
        else _checked(next(read), f)
        for f, name, s in zip(fragments, names, sources, strict=True)
    ]
    voxels, finest, centres = (
        np.array([record[key] for record in records]) for key in ("voxel", "finest", "middle")
    )
    firsts: dict[str, int] = {}
    originals = [firsts.setdefault(record["points_hash"], i) for i, record in enumerate(records)]
    # The typical scan is the median of the most scans that are alike in size.
    alike = np.abs(np.log(voxels[:, None] / voxels)) < np.log(_LARGEST_RATIO)
    alike &= np.arange(len(records)) == originals
    most = alike[alike.sum(axis=1).argmax()]
    voxel = batch.job.config.voxel_size or shared_voxel(np.c_[voxels, finest][most].tolist())
    return Surveyed(fragments, centres, voxels / np.median(voxels[most]), float(voxel), originals)


def describe(batch: Batch, surveyed: Surveyed, stage_seconds: Counter[str]) -> list[Node]:
    tasks = {
        index: DescribeScan(fragment, surveyed.voxel)
        for index, fragment in enumerate(surveyed.fragments)
        if surveyed.ratios[index] < _LARGEST_RATIO and surveyed.originals[index] == index
    }
    missing = [
        task
        for task in tasks.values()
        if not (batch.has_arrays(task) and batch.has_arrays(KeepRealPoints(task)))
    ]
    computed, nodes = batch.compute("Describing", missing), []
    for index, task in tasks.items():
        record = _checked(computed.get(task) or batch.stored(task) or {}, task.fragment)
        stage_seconds.update(record.get("stage_seconds"))
        if batch.job.file(task, ".npz").exists():
            view = task.view(batch.job)
            coarse = CoarseScan.of(view, surveyed.centres[index] / surveyed.voxel)
            nodes.append(Node(index, task, coarse, view.features.descriptors))
    if not nodes:
        raise InputError(f"no scan fills enough voxels of size {surveyed.voxel:g} to be described")
    return nodes
