"""The report on a set of scans."""

from collections.abc import Mapping, Sequence

from regpipe.io.atomic import PathLike
from regpipe.report.content import Report, ReportEdge, ReportScan
from regpipe.report.output import save

__all__ = ["ReportEdge", "ReportScan", "write_alignment_report"]


def write_alignment_report(
    path: PathLike,
    scans: Sequence[ReportScan],
    edges: Sequence[ReportEdge],
    stage_seconds: Mapping[str, float],
) -> None:
    """Write a page (.html) or a picture (.png). `edges` are the pairs that were registered."""
    placed = sum(scan.transform is not None for scan in scans)
    kept = sum(edge.kept for edge in edges)
    status, reason = "aligned", "Every scan is joined to the others by pairs that were kept."
    if placed < len(scans):
        status = "ambiguous" if placed > 1 else "failed"
        reason = "Scans that could not be placed are listed with the reason, and are not drawn."
    figures = {
        "Placed": f"{placed:,}",
        "Left out": f"{len(scans) - placed:,}",
        "Pairs kept": f"{kept:,}",
        "Pairs dropped": f"{len(edges) - kept:,}",
    }
    title, headline = f"Alignment of {len(scans):,} scans", f"{placed:,} of {len(scans):,} placed"
    save(path, Report(title, status, headline, reason, figures, scans, edges, stage_seconds))
