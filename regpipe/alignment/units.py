"""A set is aligned in one unit, and its transforms apply to the files as they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.alignment.inputs import is_path
from regpipe.alignment.starts import Starts
from regpipe.geometry.transforms import rigid
from regpipe.io import Cloud
from regpipe.io.contents import Contents
from regpipe.io.formats import FORMATS, read_crs
from regpipe.pipeline.conversion import unit_factors


class Units(NamedTuple):
    name: str | None  # that the first file to state one gives its x and y
    factors: np.ndarray  # (N, 3) that take each scan there

    def inner(self, starts: Starts) -> Starts:
        """Given shifts are in the first scan's units."""
        frames = [
            {scan: rigid(m[:3, :3], m[:3, 3] * self.factors[0]) for scan, m in frame.items()}
            for frame in starts.frames
        ]
        return starts._replace(frames=frames)

    def outer(self, transform: np.ndarray, scan: int, reference: int) -> np.ndarray:
        own, other = (np.r_[self.factors[end], 1] for end in (scan, reference))
        return transform * own / other[:, None]


def _header(scan: Any) -> Contents | None:
    suffix, none = Path(scan).suffix.lower() if is_path(scan) else "", np.empty((0, 3))
    if suffix not in FORMATS:
        return None
    return Contents(none, Cloud(none, crs=read_crs(scan), format=suffix))


def stated_units(scans: Sequence[Any]) -> Units:
    headers = list(map(_header, scans))
    return Units(next((h.unit for h in headers if h and h.unit), None), unit_factors(headers))
