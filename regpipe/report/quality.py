"""An alignment's quality in words, and as a table for a spreadsheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from regpipe.alignment.quality import Quality
from regpipe.errors import OutputError
from regpipe.evaluation.spreadsheet import write_rows
from regpipe.io.atomic import PathLike, check_destination
from regpipe.report.content import ReportScan, plain, significant

_SUFFIXES = ".html", ".png", ".csv"
_COLUMNS = "kind", "scan", "other", "overlap", "residual", "misclosure", "uncertainty", "result"
_ABOUT = "tolerance", "unit", "date", "version"
_RESULTS = {True: "pass", False: "fail", None: ""}


def is_table(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".csv"


def check_alignment_report_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise OutputError(f"{path}: a report's name must end in {' or '.join(_SUFFIXES)}")
    check_destination(path, inputs)


def length_text(length: float | None) -> str:
    return "none" if length is None else significant(length, 2)


def result_text(passed: bool | None) -> str:
    return _RESULTS[passed]


def verdict_text(quality: Quality) -> str:
    if quality.tolerance is None:
        return "No tolerance was given."
    limit = f"{significant(quality.tolerance, 6)} {plain(quality.unit or '', 30)}".strip()
    if quality.passed:
        return f"PASS: every link and every scan is within {limit}."
    return (
        f"FAIL: {quality.failed_links} of {len(quality.links)} links and {quality.failed_scans} of "
        f"{len(quality.uncertainties)} scans are not shown to be within {limit}."
    )


def write_quality_table(path: PathLike, scans: Sequence[ReportScan], quality: Quality) -> None:
    """A row for the project, one for each link and one for each scan."""
    rows: list[list[object]] = [["project", *[None] * 6, result_text(quality.passed)]]
    for link in quality.links:
        names = scans[link.source].name, scans[link.target].name
        figures = link.overlap, link.residual, link.misclosure, None
        rows.append(["link", *names, *figures, result_text(quality.passes(link.worst))])
    for scan, length in zip(scans, quality.uncertainties, strict=True):
        kind = "scan not placed" if scan.transform is None else "scan"
        rows.append([kind, scan.name, *[None] * 4, length, result_text(quality.passes(length))])
    about = [getattr(quality, key) for key in _ABOUT]
    write_rows(Path(path), [[*_COLUMNS, *_ABOUT], *(row + about for row in rows)])
