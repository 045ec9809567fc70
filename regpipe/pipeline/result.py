"""What a registration returns."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np

FORMAT_VERSION = 1


class Verdict(StrEnum):
    ALIGNED = "aligned"
    AMBIGUOUS = "ambiguous"  # another pose fits as well, or the scan can slide or spin
    FAILED = "failed"


class Alternative(NamedTuple):
    transform: np.ndarray
    confidence: float


class Target(NamedTuple):
    """A row of a list of surveyed targets."""

    name: str  # its own, or else its row's number from 1
    partner: str | None  # the same, in the other list
    status: Literal["used", "blunder", "unpaired"]
    residual: float | None  # how far it lands from its partner
    offset: tuple[float, ...] | None  # the same along the target's x, y and z


@dataclass(frozen=True)
class Result:
    """Lengths are in the scans' own units. Use `transform` only if `verdict` is aligned."""

    transform: np.ndarray  # (4, 4) float64: maps the source into the target's frame
    verdict: Verdict
    reason: str
    confidence: float  # the probability that the transform is right
    overlap: float  # the share of the source's surface within a voxel of the target's
    rmse: float  # of the real points' distances to the other surface there; NaN with no overlap
    inliers: int  # descriptor matches that the transform explains
    matches: np.ndarray  # (inliers, 2, 3): their points in the source's and the target's frame
    information: np.ndarray  # (6, 6): rotation, then translation, in the target's frame
    voxel_size: float
    keypoints: int  # described in both scans together
    seconds: float
    stage_seconds: dict[str, float]  # summed over threads
    alternatives: tuple[Alternative, ...] = ()  # if ambiguous: each likely pose, this one first
    uncertainty: float = np.nan  # the expected RMS error of the moved source's points
    changed: float = 0.0  # the share of the overlap that moved between the scans, and was left out
    scale: float = 1.0  # that `transform` includes
    unit: str | None = None  # of all lengths, if the target's file states one
    targets: tuple[Target, ...] = ()  # each of the source's, if both scans are lists of them

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["matches"]
        lists = {name: v.tolist() for name, v in values.items() if isinstance(v, np.ndarray)}
        unknown = {name: None for name, v in values.items() if isinstance(v, float) and np.isnan(v)}
        lists["alternatives"] = [
            {"transform": transform.tolist(), "confidence": confidence}
            for transform, confidence in self.alternatives
        ]
        lists["targets"] = [target._asdict() for target in self.targets]
        return {"format_version": FORMAT_VERSION, **values, **lists, **unknown}
