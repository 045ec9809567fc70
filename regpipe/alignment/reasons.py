"""Why a scan is not placed."""

from collections.abc import Sequence

from regpipe.alignment.groups import Group
from regpipe.alignment.growth import Growth
from regpipe.pipeline.result import Verdict

_CONTRADICTED = 0.1  # intrusion
_ODD_SIZE = 2.5


def size_hint(ratio: float) -> str:
    """A sentence for a scan of very different size from the set's, and nothing for others."""
    factor = max(ratio, 1 / ratio)
    if factor < _ODD_SIZE:
        return ""
    how = f"{float(f'{factor:.2g}'):g} times {'larger' if ratio > 1 else 'smaller'}"
    return f"It is about {how} than the set's typical scan: it may be in other units."


def why_apart(growth: Growth, group: Group, names: Sequence[str]) -> str:
    if len(group) > 1:
        return (
            f"It is in a separate group of {len(group)} scans, "
            "which no trusted pair joins to the placed ones."
        )
    joins = [join for ends, own in growth.refused.items() if group in ends for join in own]
    best = max(joins, key=lambda join: join.score, default=None)
    if best is None or best.proposal.link.log_odds < 0:
        return "No scan that was tried shares enough distinctive surface with it."
    link = best.proposal.link
    other = names[link.target if link.source in group.poses else link.source]
    if best.proposal.intrusion > _CONTRADICTED:
        return f"Its best fit, to {other}, puts surfaces where other scans saw empty space."
    if link.verdict is Verdict.AMBIGUOUS or growth.has_rival(best):
        return f"Its best fit, to {other}, is ambiguous: it can slide, or fits elsewhere as well."
    return f"Its best fit, to {other}, is too weak to trust."
