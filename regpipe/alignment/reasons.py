"""Why a scan is not placed."""

import math
from collections.abc import Sequence
from pathlib import Path

from regpipe.alignment.merging import Merger
from regpipe.alignment.placements import Scans
from regpipe.alignment.pose_graph import Group

_CONTRADICTED = 0.1  # free-space violation that is given as the reason
_ODD_SIZE = 2.5  # times the typical scan's, from which other units are suggested


def _size_hint(ratio: float) -> str:
    """A sentence for a scan of very different size from the set's, and nothing for others."""
    factor = max(ratio, 1 / ratio)
    if factor < _ODD_SIZE:
        return ""
    how = f"{float(f'{factor:.2g}'):g} times {'larger' if ratio > 1 else 'smaller'}"
    return f"It is about {how} than the set's typical scan: it may be in other units."


def _why_alone(merger: Merger, group: Group, names: Sequence[str]) -> str:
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


def why_apart(merger: Merger, scans: Scans, names: Sequence[str], scan: int, size: int) -> str:
    """For a scan in a group of `size`."""
    nodes, ratio = [node.number for node in scans.nodes], scans.surveyed.ratios[scan]
    if math.isnan(ratio):
        return "It has too few points."
    if size > 1:
        reason = (
            f"It is in a separate group of {size} scans, "
            "which no trusted pair joins to the placed ones."
        )
    elif scan in nodes:
        own_names = [Path(names[number]).name for number in nodes]
        reason = _why_alone(merger, merger.group_of[nodes.index(scan)], own_names)
    else:
        reason = "It cannot be described at the set's voxel size."
    return f"{reason} {_size_hint(ratio)}".strip()
