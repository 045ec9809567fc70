"""Stage: the odds that each candidate pose is right.

A small network reads the evidence. `regpipe calibrate` fits it so that, over a pair's candidates
and "none of them", the softmax of the log odds is a probability.
"""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.transforms import invert
from regpipe.models.calibration import load_calibration
from regpipe.pipeline.match import Matches
from regpipe.pipeline.stage import StageConfig
from regpipe.pipeline.verdict.evidence import gather
from regpipe.pipeline.verdict.network import log_odds, network_inputs
from regpipe.pipeline.view import View

_INLIERS = 9  # the network's input that holds their logarithm


@dataclass(frozen=True)
class VerifyConfig(StageConfig):
    method: str = "calibrated"
    confidence: float = 0.9  # the least that is called aligned
    scale_error: float = 0.02  # the most that is called aligned: depth cameras reach about this


@dataclass(frozen=True)
class Candidate:
    pose: np.ndarray
    log_odds: float
    overlap: float  # of the smaller scan
    conflict: float  # area that contradicts the other scan, as a share of the overlap
    stiffness: float  # see `geometry.motions.stiffnesses`
    inliers: int
    evidence: np.ndarray | None = None  # what the network read


def calibrated(
    source: View, target: View, matches: Matches, poses: list[np.ndarray], config: VerifyConfig
) -> list[Candidate]:
    forth = gather(source, target, np.array(poses))
    back = gather(target, source, np.array([invert(pose) for pose in poses]))
    inputs = network_inputs(source, target, matches, np.array(poses), forth, back)
    # A match that also proposes a rotation is far stronger evidence than a plain one.
    network = load_calibration("verify", source.weights, plain=matches.rotations is None)
    shared = (forth.shared + back.shared) / 2
    if source.surface.is_sparse:  # Several of the target's cells then meet each point.
        shared = forth.shared
    against = (forth.beside + back.beside) / 2 + np.minimum(forth.intruding, back.intruding)
    columns = [
        log_odds(inputs, network),
        shared / min(len(source.surface.points), len(target.surface.points)),
        against / (shared + 1e-9),
        (forth.stiffness + back.stiffness) / 2,
        np.expm1(inputs[:, _INLIERS]).round().astype(int),
    ]
    return [
        Candidate(*row) for row in zip(poses, *(c.tolist() for c in columns), inputs, strict=True)
    ]


METHODS = {"calibrated": calibrated}
