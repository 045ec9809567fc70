"""The unknown scale of a source, from a ladder of guesses.

Two scans of one place fill about as many voxels, so the ratio of their own voxel sizes is the first
guess. The descriptor bridges the step between two guesses, and ICP finds the rest.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, dot, plane_jacobians
from regpipe.geometry.transforms import rigid, transform_points
from regpipe.pipeline import fine
from regpipe.pipeline.conversion import Converted
from regpipe.pipeline.prior import Prior, Within
from regpipe.pipeline.result import Verdict
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.pool import Pool
from regpipe.pipeline.search.solution import Solution
from regpipe.pipeline.verdict.causes import units_name
from regpipe.pipeline.verdict.judge import Judgement
from regpipe.pipeline.verdict.rigidity import scale_fit

_STEP = 1.16
# For each pass over the ladder: its rungs to either side, and the attempts at each.
_PASSES = {"low": ((3, 1),), "normal": ((4, 1), (4, 2), (9, 1)), "high": ((4, 1), (14, 2), (4, 3))}
_PROMISING = -1.5  # log odds at a scale that may still be 8 % off
_BRIDGED = 0.25  # of scale: ICP that goes further has shrunk the scan into a corner
_EDGE = 0.1  # roughness at which a normal is that of two faces
_LEAST_HOLD = 0.004  # of a change of scale, the share that must leave the surface
_NO_SCALE = "No scale was found at which the scans fit. Try more overlap, or a rough pose."

Search = Callable[[Converted, Prior], Iterator[Pool]]


class Guess(NamedTuple):
    scans: Converted
    transform: np.ndarray  # rigid, between them
    is_last: bool = False


def _polished(scans: Converted, pool: Pool) -> Guess:
    """The pool's best pose, with the scale at which it fits best."""
    best, pair = pool.ranked[0], pool.first
    pose = best.pose_in(pair)
    grown = scale_fit(*pair.surfaces, pose, pair.prior.free).pose
    if abs(np.log(abs(np.linalg.det(grown))) / 3) < _BRIDGED:
        found = fine.settle(*pair.views, grown, np.r_[pair.prior.free, True])
        pose = found.pose if found else grown
    matrix = pair.target.frame.matrix @ pose @ np.linalg.inv(pair.source.frame.matrix)
    matrix = np.linalg.inv(matrix) if pair.is_turned else matrix
    factor = float(np.cbrt(np.linalg.det(matrix)))
    transform = rigid(matrix[:3, :3] / factor, matrix[:3, 3])
    return Guess(scans.rescaled(factor), transform)


def _placed(scans: Converted, given: np.ndarray, factor: float) -> tuple[Converted, np.ndarray]:
    """The scans at a scale, and the rigid transform that leaves the source's middle in place."""
    scaled = scans.rescaled(factor)
    place = transform_points(given, scans.source.middle)
    return scaled, rigid(given[:3, :3], place - given[:3, :3] @ scaled.source.middle)


def within_at(prior: Prior, scaled: Converted) -> Within | None:
    return prior.within and prior.within._replace(own=scaled.source.centre)


def guesses(
    scans: Converted, prior: Prior, first: float, effort: str, search: Search
) -> Iterator[Guess]:
    """Each promising scale, from the `first` factor outwards; and at last the best one of all."""
    searches: dict[int, tuple[Converted, Iterator[Pool]]] = {}
    attempts: dict[int, int] = {}
    best: tuple[float, Converted, Pool] | None = None
    for rungs, count in ((0, 1),) if prior.is_rough else _PASSES[effort]:
        for rung in sorted(range(-rungs, rungs + 1), key=abs):
            if rung not in searches:
                scaled, start = _placed(scans, prior.matrix, first * _STEP**rung)
                searches[rung] = (
                    scaled,
                    search(scaled, prior._replace(matrix=start, within=within_at(prior, scaled))),
                )
            scaled, pools = searches[rung]
            while attempts.get(rung, 0) < count and (pool := next(pools, None)):
                attempts[rung] = attempts.get(rung, 0) + 1
                odds = pool.ranked[0].candidate.log_odds
                if best is None or odds > best[0]:
                    best = odds, scaled, pool
                if odds > _PROMISING:
                    yield _polished(scaled, pool)
    yield (
        _polished(*best[1:])._replace(is_last=True)
        if best
        else Guess(*_placed(scans, prior.matrix, first), True)
    )


def _hold(pair: Pair, pose: np.ndarray) -> tuple[float, float]:
    """Of a change of scale, the share that leaves the surface once a rigid motion has made up for
    what it can: 0 for a plane, a corner or a cone. And the deviation of the scale."""
    source, target = pair.surfaces
    free, points = np.r_[pair.prior.free, True], transform_points(pose, source.points)
    met, own = contact(target.grid, target.normals, points, 1.0), source.normals @ pose[:3, :3].T
    own = own if own.any() else met.normals
    kept = met.near & (target.roughness[met.partners] < _EDGE)
    if kept.sum() < len(free) or not (found := fine.settle(*pair.views, pose, free)):
        return 0.0, np.inf
    arms, other = points[kept] - points[kept].mean(axis=0), met.normals[kept]
    # Each scan gives one of the two normals, so that their noise cancels.
    sides = other, own[kept] * np.sign(dot(own[kept], other))[:, None]
    first, second = (np.c_[plane_jacobians(arms, n), dot(arms, n)][:, free] for n in sides)
    both = (first + second) / 2
    undone = np.r_[-np.linalg.lstsq(both[:, :-1], both[:, -1])[0], 1]
    hold = (first @ undone) @ (second @ undone) / np.sum(arms**2)
    return float(hold), float(np.sqrt(found.covariance[6, 6]))


def with_scale_judged(found: Solution, scans: Converted) -> Solution:
    judgement = found.judgement
    if judgement.verdict is not Verdict.ALIGNED or found.pair is None:
        return found._replace(
            judgement=judgement._replace(reason=_NO_SCALE) if judgement.is_explained else judgement
        )
    hold, deviation = _hold(found.pair, found.pose)
    if hold < _LEAST_HOLD:
        reason = "The shared surface fits at any scale, as a corner does. Scan more of the scene."
        return found._replace(judgement=Judgement(Verdict.AMBIGUOUS, reason, 0.5))
    if units := units_name(scans.from_source[0, 0]):
        judgement = judgement._replace(
            reason=f"{judgement.reason} The scale is that between {units}."
        )
    radius = np.sqrt(found.pair.surfaces[0].points.var(axis=0).sum()) * found.pair.voxel
    return found._replace(judgement=judgement, scale_uncertainty=deviation * radius)
