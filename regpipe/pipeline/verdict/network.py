"""The small network that weighs all evidence on a pose, and what it reads."""

import numpy as np

from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.match import Matches
from regpipe.pipeline.verdict.agreement import agreement
from regpipe.pipeline.verdict.evidence import Evidence
from regpipe.pipeline.view import View


def _support(matches: Matches, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pose's inliers: their number, their weight, and how widely they spread."""
    explained = np.array([inliers(matches, pose) for pose in poses])
    shares = explained / explained.sum(axis=1, keepdims=True).clip(1)
    spread = shares @ np.sum(matches.sources**2, axis=1) - np.sum(
        (shares @ matches.sources) ** 2, 1
    )
    return explained.sum(axis=1), explained @ matches.weights, np.sqrt(spread.clip(0))


def network_inputs(
    source: View, target: View, matches: Matches, poses: np.ndarray, forth: Evidence, back: Evidence
) -> np.ndarray:
    """(K, F): mostly logarithms of ratios, which carry over between sensors and sizes.

    None names a kind of scan. Free space counts from each side, beside how much of that side its
    viewpoint hides, because only a scan that one place saw shows any.
    """
    (small, own), (large, other) = sorted(
        [(source, forth), (target, back)], key=lambda side: len(side[0].surface.points)
    )
    cells, both = len(small.surface.points), Evidence._make(np.add(own, other) / 2)
    shared = both.shared + 0.005 * cells
    count, weight, spread = _support(matches, poses)
    met, *similarities = agreement(source.features, target.features, poses)
    parts = [both.tight, both.rough, both.opposed, both.beside, both.crossing, both.intruding]
    parts.append(np.minimum(own.intruding, other.intruding))
    one_sided = [own.intruding, other.intruding, own.beside, other.beside]
    one_sided += [own.exposed, other.exposed]
    ratios = [
        shared / cells,
        *(part / shared + 0.02 for part in parts),
        both.stiffness + 0.001,
        count + 1,
        weight + 0.3,
        met,
        min(len(source.features.keypoints), len(target.features.keypoints)),
    ]
    more = [
        *(part / shared + 0.01 for part in one_sided),
        1.01 - own.shared / cells,
        1.01 - own.near / cells,
        own.touching / cells + 0.01,
        (both.touching + 5) / (both.near + 20),
        (both.shared + 5) / (both.near + 20),
        (both.rough_touching + 3) / (both.rough_near + 20),
        both.rough_touching + 5,
        both.stiffness * shared + 0.3,
        both.radius + 2,
        (spread + 2) / (both.radius + 2),
        cells,
        len(large.surface.points) / cells,
        *(view.depths.hidden + 0.03 for view in (small, large)),
        *(view.surface.typical_roughness + 0.001 for view in (small, large)),
    ]
    plain = [both.misfit, both.residual, float(small.surface.is_sparse)]
    columns: list = [*map(np.log, ratios), *similarities, *map(np.log, more), *plain]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def log_odds(inputs: np.ndarray, network: dict[str, np.ndarray]) -> np.ndarray:
    """Inputs beyond those that the network was fitted to count as its extremes."""
    inputs = (inputs.clip(network["low"], network["high"]) - network["mean"]) / network["spread"]
    hidden = np.tanh(inputs @ network["hidden"] + network["hidden_bias"])
    return inputs @ network["direct"] + hidden @ network["output"] + network["bias"]
