"""One list of targets onto another: by name where that works, and else by their distances."""

import time

import numpy as np

from regpipe.io.scan import MIN_POINTS
from regpipe.pipeline.config import PipelineConfig, Stages
from regpipe.pipeline.result import Alternative, Result, Target, Verdict
from regpipe.pipeline.search.level import FEWEST_CELLS
from regpipe.targets.fit import Fit
from regpipe.targets.lists import FEWEST, TargetList, namesakes
from regpipe.targets.pairing import MOST_UNNAMED, ByDistance, ByName, Pairing
from regpipe.targets.search import Search
from regpipe.targets.verdict import Finding, Prior, judge

_MISPLACED = 0.25  # of the targets' spacing: a nameless one that lands farther off is another one
_MOST_ALTERNATIVES = 24


def _find(
    source: TargetList, target: TargetList, config: PipelineConfig, init: np.ndarray | None
) -> Finding | None:
    def by(pairing: Pairing) -> Finding:
        steps = source.step, target.step
        search = Search(source.points, target.points, pairing, config.motion, steps)
        return judge(search, Prior(init, config.within))

    named = namesakes(source, target)
    by_name = by(ByName(named)) if len(named) >= FEWEST else None
    is_long = max(len(source.points), len(target.points)) > MOST_UNNAMED
    if is_long or (by_name and by_name.is_explained):
        return by_name
    found = by(ByDistance(source.points, target.points, config.motion == "similarity"))
    if by_name and found.is_explained:  # Such names are often just each file's row numbers.
        return found._replace(reason=f"{found.reason} Their names do not agree, and are ignored.")
    return by_name or found


def _targets(source: TargetList, target: TargetList, found: Finding) -> tuple[Target, ...]:
    targets = [Target(name, None, "unpaired", None, None) for name in source.names]
    search = found.search
    for fit in found.fits[:1]:
        pairs = np.vstack([search.pairing.pairs(fit.moved), fit.pairs])
        for (row, partner), offset in zip(pairs, fit.residuals(pairs), strict=True):
            gap, is_used = float(np.linalg.norm(offset)), row in fit.pairs[:, 0]
            if is_used or isinstance(search.pairing, ByName) or gap < _MISPLACED * search.spacing:
                names = source.names[row], target.names[partner]
                along = tuple(offset.tolist())
                targets[row] = Target(*names, "used" if is_used else "blunder", gap, along)
    return tuple(targets)


def _matches(fit: Fit | None) -> np.ndarray:
    return np.stack([fit.source[fit.pairs[:, 0]], fit.places], 1) if fit else np.empty((0, 2, 3))


def register_lists(
    source: TargetList, target: TargetList, config: PipelineConfig, init: np.ndarray | None
) -> Result | None:
    """None if they are no lists after all, but samples of a surface."""
    started = time.perf_counter()
    found = _find(source, target, config, init)
    fewer, more = sorted(len(each.points) for each in (source, target))
    if not found or (not found.is_explained and fewer >= MIN_POINTS and more >= FEWEST_CELLS):
        return None
    targets, reason = _targets(source, target, found), found.reason
    blunders = [each.name for each in targets if each.status == "blunder"]
    if blunders and found.verdict is Verdict.ALIGNED:
        what = "a blunder" if len(blunders) == 1 else "blunders"
        reason += f" Left out as {what}: {', '.join(blunders)}."
    fit = next(iter(found.fits), None)
    matches = _matches(fit)
    equals = found.fits[:_MOST_ALTERNATIVES] if found.verdict is Verdict.AMBIGUOUS else []
    return Result(
        transform=fit.transform if fit else np.eye(4),
        verdict=found.verdict,
        reason=reason,
        confidence=found.confidence,
        overlap=len(matches) / len(targets),
        rmse=fit.rms if fit else np.nan,
        inliers=len(matches),
        matches=matches,
        information=fit.information() if fit else np.zeros((6, 6)),
        voxel_size=found.search.spacing,
        keypoints=0,
        seconds=time.perf_counter() - started,
        stage_seconds=dict.fromkeys(Stages._fields, 0.0),
        alternatives=tuple(Alternative(each.transform, found.confidence) for each in equals),
        uncertainty=fit.uncertainty() if fit else np.nan,
        scale=fit.scale if fit else 1.0,
        unit=target.unit,
        targets=targets,
    )
