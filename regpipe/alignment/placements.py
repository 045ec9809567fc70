"""From the merged groups to each scan's transform, or the reason why it has none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.alignment.edges import relative_pose
from regpipe.alignment.merging import Merger
from regpipe.alignment.nodes import Node, Surveyed
from regpipe.alignment.pose_graph import Group, inlier_edges
from regpipe.alignment.result import PairOutcome, Placement
from regpipe.pipeline.frame import Frame

_CONTRADICTED = 0.1  # free-space violation that is given as the reason
_ODD_SIZE = 2.5  # times the typical scan's, from which other units are suggested

_Placed = tuple[int, np.ndarray, str]  # a scan's group, its pose there, and why it is apart


def pair_outcomes(merger: Merger, nodes: Sequence[Node], surveyed: Surveyed) -> list[PairOutcome]:
    """The edges in the pose graphs, the searches that are not, and each copy with its original."""
    store = merger.store
    kept = {edge.pair: edge for group in merger.groups for edge in inlier_edges(store, group)}
    outcomes = []
    for pair, edge in sorted((store.searched | kept).items()):
        ends = nodes[edge.source].number, nodes[edge.target].number
        figures = min(edge.overlap, 1.0), edge.confidence, edge.rmse * surveyed.voxel
        outcomes.append(PairOutcome(*ends, pair in kept, edge.start is None, *figures))
    copies = [ends for ends in enumerate(surveyed.originals) if ends[0] != ends[1]]
    return outcomes + [PairOutcome(*ends, True, False, 1.0, 1.0, 0.0) for ends in copies]


def _in_file_frames(pose: np.ndarray, source: Node, target: Node, voxel: float) -> np.ndarray:
    """From a pose in voxels between two scans' centres."""
    if source is target:
        return np.eye(4)
    own, other = (Frame(node.coarse.centre * voxel, voxel) for node in (source, target))
    return own.transform(pose, other)


def _size_hint(ratio: float) -> str:
    """A sentence for a scan of very different size from the set's, and nothing for others."""
    factor = max(ratio, 1 / ratio)
    if factor < _ODD_SIZE:
        return ""
    how = f"{float(f'{factor:.2g}'):g} times {'larger' if ratio > 1 else 'smaller'}"
    return f"It is about {how} than the set's typical scan: it may be in other units."


def _why_apart(merger: Merger, group: Group, names: Sequence[str]) -> str:
    if len(group) > 1:
        return (
            f"It is in a separate group of {len(group)} scans, "
            "which no trusted pair joins to the placed ones."
        )
    joins = [join for ends, own in merger.refused.items() if group in ends for join in own]
    best = max(joins, key=lambda join: join.score, default=None)
    if best is None or best.proposal.edge.log_odds < 0:
        return "No scan that was tried shares enough distinctive surface with it."
    edge = best.proposal.edge
    other = names[edge.target if edge.source in group.poses else edge.source]
    if best.proposal.violation.total > _CONTRADICTED:
        return f"Its best fit, to {other}, puts surfaces where other scans saw empty space."
    if edge.is_ambiguous or merger.has_rival(best):
        return f"Its best fit, to {other}, is ambiguous: it can slide, or fits elsewhere as well."
    return f"Its best fit, to {other}, is too weak to trust."


def _grouped(
    merger: Merger, nodes: Sequence[Node], names: Sequence[str], voxel: float
) -> dict[int, _Placed]:
    placed, own_names = {}, [Path(names[node.number]).name for node in nodes]
    for number, group in enumerate(merger.groups):
        first, reason = min(group.poses), _why_apart(merger, group, own_names) if number else ""
        for scan in group.poses:
            pose = relative_pose(group.poses, (scan, first))
            transform = _in_file_frames(pose, nodes[scan], nodes[first], voxel)
            placed[nodes[scan].number] = number, transform, reason
    return placed


def placements(
    merger: Merger,
    nodes: Sequence[Node],
    surveyed: Surveyed,
    sources: Sequence[Any],
    names: Sequence[str],
) -> list[Placement]:
    placed, spare = _grouped(merger, nodes, names, surveyed.voxel), len(merger.groups)
    scans = []
    for index, (source, name) in enumerate(zip(sources, names, strict=True)):
        original = surveyed.originals[index]
        if original not in placed:
            placed[original] = spare, np.eye(4), "It cannot be described at the set's voxel size."
            spare += 1
        group, transform, reason = placed[original]
        reason = reason and f"{reason} {_size_hint(surveyed.ratios[index])}".strip()
        scans.append(Placement(source, name, reason, group, transform.copy()))
    return scans
