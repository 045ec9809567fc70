"""A registration's result, as the command prints it."""

import math

from regpipe.pipeline.result import Result
from regpipe.report.matrix_text import matrix_text

_CHANGED = 0.1  # the share of the overlap that is more than noise and edges
_PRINTED = 4  # poses


def _target_table(result: Result) -> list[str]:
    rows: list[tuple[str, ...]] = [("Target", "Partner", "dx", "dy", "dz", "Residual", "")]
    for name, partner, status, residual, offset in result.targets:
        figures = [f"{value:.4f}" for value in (*offset, residual)] if offset else [""] * 4
        note = {"used": "", "blunder": "blunder, left out"}.get(status, status)
        rows.append((name, partner or "", *figures, note))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<<>>>><"
    return [
        "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]


def summary(result: Result, source: object, target: object) -> str:
    unit = f" {result.unit}" if result.unit else ""
    lines = [
        f"Transform that maps {source} into the frame of {target}:",
        matrix_text(result.transform),
        f"Verdict:  {result.verdict} (confidence {result.confidence:.3f}). {result.reason}",
    ]
    if result.targets:
        lines += _target_table(result)
    else:
        size = f"at a voxel size of {result.voxel_size:.3g}"
        lines.append(f"Overlap:  {result.overlap:.0%} of the source, {size}")
    if result.scale != 1:
        lines.append(f"Scale:    {result.scale:.7g}, which the transform includes")
    if result.changed >= _CHANGED:
        lines.append(f"Changed:  {result.changed:.0%} of the overlap, which the fit leaves out")
    if not math.isnan(result.rmse):
        lines.append(f"Residual: {result.rmse:.3g}{unit} RMS")
    if result.verdict == "aligned" and not math.isnan(result.uncertainty):
        lines.append(f"Uncertainty: {result.uncertainty:.2g}{unit} RMS over the source's points")
    for number, (transform, confidence) in enumerate(result.alternatives[1:_PRINTED], 2):
        lines += [f"Alternative {number} (confidence {confidence:.3f}):", matrix_text(transform)]
    if len(result.alternatives) > _PRINTED:
        lines.append(f"--json lists all {len(result.alternatives)} alternatives.")
    return "\n".join(lines)
