"""The method: describe each scan once, grow groups from likely pairs, and keep the largest."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.alignment.groups import held_links
from regpipe.alignment.growth import Growth
from regpipe.alignment.inputs import is_path
from regpipe.alignment.likeness import likeness
from regpipe.alignment.links import LinkBook, between
from regpipe.alignment.members import Member, describe, survey
from regpipe.alignment.reasons import size_hint, why_apart
from regpipe.alignment.result import Alignment, PairOutcome, Placement
from regpipe.jobs.batch import Batch
from regpipe.pipeline.frame import Frame

_Placed = tuple[int, np.ndarray, str]  # a scan's group, its pose there, and why it is apart


def _pairs(growth: Growth, members: Sequence[Member], voxel: float) -> list[PairOutcome]:
    """The links in the pose graphs, and the searches that are not."""
    book = growth.book
    kept = {link.pair: link for group in growth.groups for link in held_links(book, group)}
    outcomes = []
    for pair, link in sorted((book.searched | kept).items()):
        ends = members[link.source].number, members[link.target].number
        figures = min(link.overlap, 1.0), link.confidence, link.rmse * voxel
        outcomes.append(PairOutcome(*ends, pair in kept, link.start is None, *figures))
    return outcomes


def _in_file_frames(pose: np.ndarray, source: Member, target: Member, voxel: float) -> np.ndarray:
    """From a pose in voxels between two scans' middles."""
    if source is target:
        return np.eye(4)
    own, other = (Frame(member.sketch.middle * voxel, voxel) for member in (source, target))
    return own.transform(pose, other)


def _grouped(
    growth: Growth, members: Sequence[Member], names: Sequence[str], voxel: float
) -> dict[int, _Placed]:
    placed, own_names = {}, [Path(names[member.number]).name for member in members]
    for number, group in enumerate(growth.groups):
        first, reason = min(group.poses), why_apart(growth, group, own_names) if number else ""
        for scan in group.poses:
            pose = between(group.poses, (scan, first))
            transform = _in_file_frames(pose, members[scan], members[first], voxel)
            placed[members[scan].number] = number, transform, reason
    return placed


def align_scans(sources: Sequence[Any], batch: Batch) -> Alignment:
    started, seconds = time.perf_counter(), Counter[str]()
    names = [str(s) if is_path(s) else f"scan {index}" for index, s in enumerate(sources)]
    surveyed = survey(batch, sources, names)
    members = describe(batch, surveyed, seconds)
    book = LinkBook(batch, [m.task for m in members], [m.sketch for m in members])
    growth = Growth(book, likeness([m.descriptors for m in members], batch.job.config.seed))
    growth.run(batch.track)

    placed, spare = _grouped(growth, members, names, surveyed.voxel), len(growth.groups)
    scans = []
    for index, (source, name) in enumerate(zip(sources, names, strict=True)):
        if index not in placed:
            placed[index] = spare, np.eye(4), "It cannot be described at the set's voxel size."
            spare += 1
        group, transform, reason = placed[index]
        reason = reason and f"{reason} {size_hint(surveyed.ratios[index])}".strip()
        scans.append(Placement(source, name, reason, group, transform))
    seconds.update(book.stage_seconds)
    pairs = _pairs(growth, members, surveyed.voxel)
    return Alignment(scans, pairs, surveyed.voxel, time.perf_counter() - started, dict(seconds))
