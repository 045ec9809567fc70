"""What a comparison returns."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Comparison:
    """Lengths are in the target's units. The statistics are of the overlap, and NaN without one."""

    distances: np.ndarray = field(repr=False)  # (N,) float32 by source row; NaN outside the overlap
    sample: np.ndarray = field(repr=False)  # (K, 4): some moved points, each with its distance
    signed: bool  # against a mesh: positive outside
    unit: str | None  # if the target's file states one
    points: int  # of the source, with coordinates
    compared: int  # of those, in the overlap
    too_far: int  # of the others, left out for lying beyond `max_distance`
    max_distance: float
    tolerance: float | None
    min_share: float
    rms: float = np.nan
    mean: float = np.nan
    median: float = np.nan
    p95: float = np.nan  # of the distances without their sign
    min: float = np.nan
    max: float = np.nan
    within_tolerance: float | None = None  # the share of the compared points

    @property
    def overlap(self) -> float:
        return self.compared / self.points

    @property
    def passed(self) -> bool | None:
        """None without a tolerance."""
        if self.tolerance is None:
            return None
        return self.within_tolerance is not None and self.within_tolerance >= self.min_share

    def to_json(self) -> dict[str, Any]:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        values |= {
            n: None for n, v in values.items() if isinstance(v, float) and not np.isfinite(v)
        }
        derived = {"overlap": self.overlap, "passed": self.passed}
        return {"format_version": FORMAT_VERSION, **values, **derived}


def statistics(distances: np.ndarray, tolerance: float | None) -> dict[str, Any]:
    """`Comparison`'s figures, for distances without NaN. They are overwritten, to save memory."""
    if not len(distances):
        return {}
    figures = {
        "rms": np.sqrt(np.einsum("i,i", distances, distances, dtype=float) / len(distances)),
        "mean": distances.mean(dtype=float),
        "min": distances.min(),
        "max": distances.max(),
        "median": np.median(distances, overwrite_input=True),
    }
    sizes = np.abs(distances, out=distances)
    figures["p95"] = np.quantile(sizes, 0.95, overwrite_input=True)
    if tolerance is not None:
        figures["within_tolerance"] = np.count_nonzero(sizes <= tolerance) / len(sizes)
    return {name: float(value) for name, value in figures.items()}
