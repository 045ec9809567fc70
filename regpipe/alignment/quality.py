"""The figures by which an alignment is signed off, and the rule that passes or fails it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np


class Link(NamedTuple):
    """Two overlapping scans under their final poses. Lengths are in the scans' own units."""

    source: int  # an index into the scans
    target: int
    overlap: float  # of the source, which is the smaller scan
    residual: float | None  # RMS, from the source's real points to the target's surface
    misclosure: float | None  # RMS, from the pair's own fit; None if it is in no loop
    transform: np.ndarray  # (4, 4): that fit, from the source's frame into the target's
    information: np.ndarray  # (6, 6) of that: a turn and then a shift, in the source's frame

    @property
    def worst(self) -> float:
        return max(self.residual or 0.0, self.misclosure or 0.0)


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(frozen=True)
class Quality:
    links: Sequence[Link] = ()  # the worst first
    uncertainties: Sequence[float | None] = ()  # by scan; None where no link ties it to the frame
    tolerance: float | None = None
    unit: str | None = None  # if the files state one
    date: str = field(default_factory=_now)
    version: str = field(default_factory=lambda: metadata.version("regpipe"))

    def passes(self, length: float | None) -> bool | None:
        """None without a tolerance. What was not measured does not pass."""
        if self.tolerance is None:
            return None
        return length is not None and length <= self.tolerance

    @property
    def failed_links(self) -> int:
        return sum(self.passes(link.worst) is False for link in self.links)

    @property
    def failed_scans(self) -> int:
        return sum(self.passes(length) is False for length in self.uncertainties)

    @property
    def passed(self) -> bool | None:
        return None if self.tolerance is None else not (self.failed_links or self.failed_scans)

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        links = [
            {
                "source": link.source,
                "target": link.target,
                "source_name": names[link.source],
                "target_name": names[link.target],
                "overlap": link.overlap,
                "residual": link.residual,
                "misclosure": link.misclosure,
                "passed": self.passes(link.worst),
            }
            for link in self.links
        ]
        about = ("tolerance", "passed", "unit", "date", "version")
        return {"links": links} | {key: getattr(self, key) for key in about}
