"""The report on a set of scans."""

from collections.abc import Mapping, Sequence

from regpipe.alignment.quality import Quality
from regpipe.io.atomic import PathLike
from regpipe.report.content import Report, ReportEdge, ReportScan
from regpipe.report.output import save
from regpipe.report.quality import is_table, verdict_text, write_quality_table

__all__ = ["ReportEdge", "ReportScan", "write_alignment_report"]

_ADVICE = (
    "Add a scan that bridges the gap, or try --effort high. "
    "To see why two scans do not join, run regpipe register --report on them."
)


def write_alignment_report(
    path: PathLike,
    scans: Sequence[ReportScan],
    edges: Sequence[ReportEdge],
    stage_seconds: Mapping[str, float],
    quality: Quality | None = None,
) -> None:
    """Write a page (.html), a picture (.png) or, with `quality`, a table (.csv).

    `edges` are the pairs that were registered.
    """
    if quality and is_table(path):
        write_quality_table(path, scans, quality)
        return
    placed = sum(scan.transform is not None for scan in scans)
    kept = sum(edge.kept for edge in edges)
    status, reason = "aligned", "Every scan is joined to the others by pairs that were kept."
    headline, advice = f"{placed:,} of {len(scans):,} placed", ""
    if placed < len(scans):
        status, advice = "ambiguous", _ADVICE
        reason = "Scans that could not be placed are listed with the reason, and are not drawn."
        if placed < 2:  # a scan alone in its own frame is placed against nothing
            status, headline, placed = "failed", "Nothing joined", 0
            reason = "No two scans could be joined. At most one is drawn, in its own frame."
    elif quality and None in quality.uncertainties:
        status, reason = (
            "ambiguous",
            "Some scans keep the poses they came with, which no pair confirms.",
        )
    if quality and quality.passed is not None:
        reason = f"{verdict_text(quality)} {reason}"
        if not quality.passed:
            status, headline = "failed", f"{headline} · Fail"
        else:
            headline = f"{headline} · Pass"
    figures = {
        "Placed": f"{placed:,}",
        "Left out": f"{len(scans) - placed:,}",
        "Pairs kept": f"{kept:,}",
        "Pairs dropped": f"{len(edges) - kept:,}",
    }
    title = f"Alignment of {len(scans):,} scans"
    report = Report(title, status, headline, reason, figures, scans, edges, stage_seconds)
    save(
        path,
        report._replace(advice=advice, unit=quality.unit if quality else None, quality=quality),
    )
