"""A comparison in words, for the terminal and the report alike."""

import math

from regpipe.comparison.result import Comparison
from regpipe.report.content import plain, significant

_NO_OVERLAP = "No point lies over the target. Check the transform, and that the units are the same."


def length(value: float, result: Comparison) -> str:
    return f"{significant(value)} {plain(result.unit or '', 30)}".strip()


def _share(share: float) -> str:
    """Rounded down, so that a near miss does not read as a pass."""
    return f"{math.floor(round(1e4 * share, 6)) / 100:g}%"


def meaning(result: Comparison) -> str:
    return "to the mesh, positive outside" if result.signed else "to the cloud's local surface"


def figures(result: Comparison) -> dict[str, str]:
    names = {"RMS": "rms", "Mean": "mean", "Median": "median", "95% within": "p95"}
    names |= {"Lowest": "min", "Highest": "max"} if result.signed else {"Highest": "max"}
    return {name: length(getattr(result, key), result) for name, key in names.items()}


def coverage(result: Comparison) -> str:
    text = f"{result.compared:,} of {result.points:,} points ({_share(result.overlap)})"
    outside = {
        "outside the overlap": result.points - result.compared - result.too_far,
        f"farther than {length(result.max_distance, result)} (--max-distance)": result.too_far,
    }
    left_out = " and ".join(f"{count:,} {why}" for why, count in outside.items() if count)
    return f"{text}; left out are {left_out}" if left_out else text


def outcome(result: Comparison) -> str:
    """With the rule for a pass. Empty if there is nothing to judge by."""
    if not result.compared:
        return _NO_OVERLAP
    if result.tolerance is None or result.within_tolerance is None:
        return ""
    return (
        f"{'Passed' if result.passed else 'Failed'}: {_share(result.within_tolerance)} of the "
        f"compared points are within {length(result.tolerance, result)}, and a pass needs "
        f"{100 * result.min_share:g}%."
    )


def summary(result: Comparison) -> str:
    rows = {"Distances": meaning(result), "Compared": coverage(result)}
    rows |= figures(result) if result.compared else {}
    lines = [f"{name + ':':<12}{text}" for name, text in rows.items()]
    return "\n".join([*lines, outcome(result)]).strip()
