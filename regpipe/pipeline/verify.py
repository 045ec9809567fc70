"""Stage: the odds that each candidate pose is right.

A small network reads the evidence. `regpipe.training.calibration` fits it so that, over a pair's
candidates and "none of them", the softmax of the log odds is a probability.
"""

from dataclasses import dataclass

import numpy as np

from regpipe.models.calibration import load_calibration
from regpipe.pipeline.match import Matches
from regpipe.pipeline.stage import StageConfig
from regpipe.pipeline.verdict.evidence import Evidence, gather
from regpipe.pipeline.view import View


@dataclass(frozen=True)
class VerifyConfig(StageConfig):
    method: str = "calibrated"
    confidence: float = 0.9  # the least that is called aligned


@dataclass(frozen=True)
class Candidate:
    pose: np.ndarray
    log_odds: float
    overlap: float  # of the smaller scan
    conflict: float  # area that contradicts the other scan, as a share of the overlap
    stiffness: float  # see `evidence.stiffness`
    inliers: int


def network_inputs(evidence: Evidence) -> np.ndarray:
    """(K, F): mostly logarithms of ratios, which carry over between sensors and sizes."""
    shared = evidence.shared + 0.005
    parts = [evidence.tight, evidence.rough, evidence.opposed, evidence.beside, evidence.crossing]
    parts += [evidence.intruding, evidence.least_intruding]
    ratios = [
        shared,
        *(part / shared + 0.02 for part in parts),
        evidence.stiffness + 0.001,
        evidence.inliers + 1,
        evidence.inlier_weight + 0.3,
        evidence.met,
        evidence.keypoints,
    ]
    likeness = [evidence.likeness, evidence.compass_likeness, evidence.commonness]
    return np.stack([*np.log(ratios), *likeness], axis=1)


def network_for(view: View, matches: Matches) -> dict[str, np.ndarray]:
    """A match that also proposes a rotation is far stronger evidence than a plain one."""
    return load_calibration("verify", view.weights, plain=matches.rotations is None)


def log_odds(inputs: np.ndarray, network: dict[str, np.ndarray]) -> np.ndarray:
    inputs = (inputs - network["mean"]) / network["spread"]
    hidden = np.tanh(inputs @ network["hidden"] + network["hidden_bias"])
    return inputs @ network["direct"] + hidden @ network["output"] + network["bias"]


def candidates(poses: list[np.ndarray], evidence: Evidence, odds: np.ndarray) -> list[Candidate]:
    conflicts = (evidence.beside + evidence.least_intruding) / (evidence.shared + 1e-9)
    columns = odds, evidence.shared, conflicts, evidence.stiffness, evidence.inliers
    return [Candidate(*row) for row in zip(poses, *(c.tolist() for c in columns), strict=True)]


def calibrated(
    source: View, target: View, matches: Matches, poses: list[np.ndarray], config: VerifyConfig
) -> list[Candidate]:
    evidence = gather(source, target, matches, poses)
    odds = log_odds(network_inputs(evidence), network_for(source, matches))
    return candidates(poses, evidence, odds)


METHODS = {"calibrated": calibrated}
