"""From the poses that stand to a verdict and its reason."""

from typing import NamedTuple

from regpipe.pipeline.result import Verdict
from regpipe.pipeline.search.pool import Pool
from regpipe.pipeline.verdict.contest import PLAUSIBLE, SOFT, Standing
from regpipe.pipeline.verdict.rigidity import is_mirrored, scale_error
from regpipe.pipeline.verify import VerifyConfig

_CONTRADICTED = 0.3  # conflict
_SECOND = 0.1  # the chance of other poses that makes a doubt an ambiguity


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    confidence: float
    is_explained: bool = False  # whether the reason for a failure is its cause
    suspected_scale: float | None = None  # of the source, where that would improve a poor fit
    overlap: float = 0.0  # under the pose that is judged


def untrusted(reason: str) -> Judgement:
    return Judgement(Verdict.FAILED, reason, 0.0)


def failed(cause: str) -> Judgement:
    return Judgement(Verdict.FAILED, cause, 0.0, is_explained=True)


def scaled(factor: float) -> Judgement:
    """`factor` is what the source must be multiplied by."""
    size = f"{1 / factor - 1:.1%} too large" if factor < 1 else f"{1 - 1 / factor:.1%} too small"
    return failed(
        f"No rigid motion fits, since the scans differ in scale: the source is {size}."
        f" Multiply its coordinates by {factor:.3f}, let the similarity motion fit it, or check"
        " the sensor's calibration."
    )


MIRRORED = failed(
    "No rigid motion fits, since one scan is a mirror image of the other. Look for an axis that"
    " was negated or two that were swapped, as with northing and easting."
)


def _by_odds(standing: Standing, least_confidence: float) -> Judgement:
    best, chances = standing.best.candidate, standing.chances
    confidence, is_plausible = float(chances[0]), bool(standing.rivals) or chances.sum() > PLAUSIBLE
    if standing.slides:
        reason = (
            "The shared surface lets the scan slide or spin, as on a plane, corridor or cylinder."
            " Scan a feature that stops it."
        )
        return Judgement(Verdict.AMBIGUOUS, reason, confidence)
    if confidence >= least_confidence and not standing.rivals:
        reason = "The surfaces agree, and no other pose rivals this one."
        return Judgement(Verdict.ALIGNED, reason, confidence)
    if is_plausible and (standing.rivals or chances[1:].sum() > _SECOND):
        reason = (
            "Another pose fits about as well: the scene is symmetric or repeats itself. Give the"
            " right alternative as a rough pose, or scan a feature that tells them apart."
        )
        return Judgement(Verdict.AMBIGUOUS, reason, confidence)
    if best.conflict > _CONTRADICTED:
        reason = (
            "Under the best pose found, the scans' surfaces contradict each other. Check that they"
            " show the same place, and cut away what moved."
        )
    else:
        reason = (
            "The scans share too little distinctive surface to trust the best pose found. Try more"
            " overlap, a high effort, or a rough pose."
        )
    return Judgement(Verdict.FAILED, reason, confidence)


def judge(pool: Pool, standing: Standing, config: VerifyConfig) -> Judgement:
    judgement = _by_odds(standing, config.confidence)
    judgement = judgement._replace(overlap=standing.best.candidate.overlap)
    pair = standing.referee.pair
    pose, is_failed = standing.best.pose_in(pair), judgement.verdict is Verdict.FAILED
    if factor := scale_error(
        *pair.views, pose, standing.best.candidate.overlap, config.scale_error
    ):
        factor = 1 / factor if pool.first.is_turned else factor
        return judgement._replace(suspected_scale=factor) if is_failed else scaled(factor)
    # What is flat or slides is its own mirror image, for all that the scans can show.
    is_shown = not is_failed and standing.best.candidate.stiffness > SOFT / 2
    return MIRRORED if is_shown and is_mirrored(*pair.views, pose) else judgement
