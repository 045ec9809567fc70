"""What a report says, whichever kind of file shows it."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regpipe.alignment.quality import Link, Quality

_LISTED_LINKS = 1000


class ReportScan(NamedTuple):
    name: str
    points: np.ndarray  # (N, 3) in the scan's own frame; unused if it is not placed
    transform: np.ndarray | None  # (4, 4) into the shared frame; None if it is not placed
    reason: str = ""  # why it is not placed


class ReportEdge(NamedTuple):
    source: int  # an index into the scans
    target: int
    kept: bool
    overlap: float
    confidence: float
    matches: np.ndarray | None = None  # (K, 2, 3): each end in its own scan's frame


class Report(NamedTuple):
    title: str
    status: str  # a verdict's name, which sets the colour
    headline: str
    reason: str
    figures: Mapping[str, str]
    scans: Sequence[ReportScan]
    edges: Sequence[ReportEdge]
    stage_seconds: Mapping[str, float]
    voxel: float | None = None  # derived from the scans if unset
    transform: np.ndarray | None = None  # a pair's; a set has the graph of pairs in its place
    advice: str = ""  # what to try next, where the result is not to be trusted or not complete
    unit: str | None = None  # of lengths, such as "metre", if the files state one
    quality: Quality | None = None  # a set's


def listed_links(report: Report) -> Sequence[Link]:
    return report.quality.links[:_LISTED_LINKS] if report.quality else ()


def plain(text: str, length: int) -> str:
    """Text that any file can hold and that cannot reorder its line, cut in the middle if long."""
    text = unicodedata.normalize("NFC", text)
    if len(text) > length:
        text = f"{text[: length // 3]}…{text[length // 3 + 1 - length :]}"
    return "".join("\ufffd" if unicodedata.category(c).startswith("C") else c for c in text)


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def significant(value: float, digits: int = 3) -> str:
    """So many significant digits, and never an exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")
