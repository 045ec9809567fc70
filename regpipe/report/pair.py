"""The report on one registration."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.geometry.transforms import transform_points
from regpipe.geometry.voxels import scattered
from regpipe.io import load_scan
from regpipe.io.archive import is_map
from regpipe.io.atomic import PathLike
from regpipe.io.cloud import finite_rows
from regpipe.io.scan import open_scan
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.result import Result, Verdict
from regpipe.pipeline.scan import Scan
from regpipe.report.content import Report, ReportEdge, ReportScan, duration, plain, significant
from regpipe.report.output import check_report_path, save

_FOOTPRINT = 20_000  # points
_ADVICE = {
    Verdict.AMBIGUOUS: "Give a rough pose with --init, or scan again to take in a feature that "
    "occurs only once.",
    Verdict.FAILED: "Check that the scans overlap and have the same units. Then try --effort high, "
    "or give a rough pose with --init.",
}


def pair_names(source: Any, target: Any) -> tuple[str, str]:
    """A file goes by its name, with its folder where the two names are equal."""
    first, second = (
        Path(scan if isinstance(scan, str | os.PathLike) else role)
        for scan, role in [(source, "source"), (target, "target")]
    )
    return (str(first), str(second)) if first.name == second.name else (first.name, second.name)


def _points(scan: Any, name: str, result: Result, source: Any = None) -> np.ndarray:
    """Of a saved map, those around the moved `source`."""
    saved = Pipeline().prepare(scan).saved if is_map(scan) else getattr(scan, "saved", None)
    if saved and source is not None:
        moved = transform_points(result.transform, _points(source, "source", result))
        return saved.around(moved[scattered(len(moved), _FOOTPRINT)], result.voxel_size)
    if isinstance(scan, Scan):
        return scan.points
    if result.targets:  # A list may be shorter than any scan.
        return finite_rows(open_scan(scan, name, fields=False).collect().points)
    return load_scan(scan, name)


def write_report(
    path: PathLike, source: Any, target: Any, result: Result, names: tuple[str, str] | None = None
) -> None:
    """Write a page (.html) or a picture (.png) of the `result` of `register(source, target)`."""
    check_report_path(path, [s for s in (source, target) if isinstance(s, str | os.PathLike)])
    names = names or pair_names(source, target)
    scans = [
        ReportScan(name, _points(scan, name, result, source), pose)
        for name, scan, pose in zip(
            names, (source, target), (result.transform, np.eye(4)), strict=True
        )
    ]
    report = Report(
        title=f"{plain(names[0], 40)} → {plain(names[1], 40)}",
        status=result.verdict.value,
        headline=result.verdict.capitalize(),
        reason=result.reason,
        figures={
            "Confidence": f"{result.confidence:.3f}",
            "Overlap": f"{result.overlap:.0%}",
            "RMS residual": "none" if np.isnan(result.rmse) else significant(result.rmse),
            "Voxel size": significant(result.voxel_size),
            "Inlier matches": f"{result.inliers:,}",
            "Time": duration(result.seconds),
        },
        scans=scans,
        edges=[ReportEdge(0, 1, True, result.overlap, result.confidence, result.matches)],
        stage_seconds=result.stage_seconds,
        voxel=result.voxel_size,
        transform=result.transform,
        unit=result.unit,
        advice=_ADVICE.get(result.verdict, ""),
    )
    save(path, report)
