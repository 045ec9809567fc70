"""Why a pair failed. A cause is named only once undoing it has made the scans fit."""

import math
from collections.abc import Callable

import numpy as np

from regpipe.pipeline.scan import LARGEST_RATIO, Scan
from regpipe.pipeline.verdict.judge import MIRRORED, Judgement, failed, scaled

_UNITS = {
    2.54: "centimetres and inches",
    1 / 0.3048: "feet and metres",
    10.0: "millimetres and centimetres",
    12.0: "inches and feet",
    25.4: "millimetres and inches",
    30.48: "centimetres and feet",
    1 / 0.0254: "inches and metres",
    100.0: "centimetres and metres",
    304.8: "millimetres and feet",
    1000.0: "millimetres and metres",
}
_SIZE_SLACK = 2.0  # by which two scans of one thing may differ in their own voxel sizes
_UNITS_TRIED = 2
_SAME = 0.015  # by which a fitted scale may miss a ratio of units
_HOPELESS = 0.05  # confidence
_WIDER = 1.15  # times the overlap


def units_name(factor: float) -> str | None:
    """The pair of units that a factor is the ratio of."""
    close = (
        name
        for ratio, name in _UNITS.items()
        if abs(abs(math.log(factor)) - math.log(ratio)) < _SAME
    )
    return next(close, None)


def too_fine(voxel: float, source: Scan, target: Scan) -> Judgement | None:
    spacing = max(source.finest_voxel, target.finest_voxel)
    if voxel > spacing / 2:
        return None
    return failed(
        f"The voxel size {voxel:.3g} is below the spacing of the points, which is about"
        f" {spacing:.2g}. Leave it unset, or give a larger one."
    )


def cause(
    source: Scan, target: Scan, found: Judgement, fits: Callable[[Scan], float]
) -> Judgement | None:
    """`fits` gives the overlap at which a changed source is aligned with the target, or 0."""
    if (scale := found.suspected_scale) and fits(source.scaled(np.full(3, scale))):
        return scaled(scale)
    ratio = max(source.voxel, target.voxel) / min(source.voxel, target.voxel)
    is_larger = source.voxel > target.voxel
    for factor in sorted(_UNITS, key=lambda factor: abs(math.log(factor / ratio)))[:_UNITS_TRIED]:
        needed = 1 / factor if is_larger else factor
        is_near = abs(math.log(factor / ratio)) < math.log(_SIZE_SLACK)
        if is_near and fits(source.scaled(np.full(3, needed))):
            return failed(
                f"The scans are in different units, such as {_UNITS[factor]}: they fit once the"
                f" source's coordinates are multiplied by {needed:.6g}."
                " The similarity motion does that."
            )
    if ratio > LARGEST_RATIO:
        larger, smaller = ("source", "target") if is_larger else ("target", "source")
        size = f"{float(f'{ratio:.2g}'):g}"
        hint = f" The {larger} is about {size} times the size of the {smaller}: try cropping it."
        return found._replace(reason=found.reason + hint)
    # A symmetric shape fits its mirror image no better than it fits itself.
    least = 0 if found.confidence < _HOPELESS else _WIDER * found.overlap
    return MIRRORED if fits(source.scaled(np.array([-1.0, 1.0, 1.0]))) > least else None
