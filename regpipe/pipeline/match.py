"""Stage: each keypoint's nearest neighbours in the other scan, in both directions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regpipe.config import require_positive
from regpipe.geometry.jit import kernel
from regpipe.pipeline.describe import Features
from regpipe.pipeline.stage import StageConfig

_FEWEST_MATCHES = 128  # kept, beside one for every two keypoints
_ORDINARY_RANK = 4  # places behind the neighbours at which a score is what any keypoint finds


@dataclass(frozen=True)
class MatchConfig(StageConfig):
    method: str = "nearest"
    neighbours: int = 2
    most: int = 3000  # matches: the estimate's cost grows with their square
    margin: float = 0.1  # of similarity over the ordinary, at which a match weighs a half
    softness: float = 0.08  # of similarity, over which that weight rises

    def __post_init__(self) -> None:
        require_positive(self, "neighbours", "most", "softness")


class Matches(NamedTuple):
    """A row a match, the most distinctive first."""

    sources: np.ndarray  # (K, 3)
    targets: np.ndarray  # (K, 3)
    source_axes: np.ndarray  # (K, 3)
    target_axes: np.ndarray  # (K, 3)
    rotations: np.ndarray | None  # (K, 3, 3): what each match alone proposes; needs compasses
    weights: np.ndarray  # (K,) from 0 to 1


@kernel
def _insert(scores: np.ndarray, partners: np.ndarray, i: int, score: float, partner: int) -> None:
    rank = scores.shape[0] - 1
    while rank > 0 and scores[rank - 1, i] < score:
        scores[rank, i], partners[rank, i] = scores[rank - 1, i], partners[rank - 1, i]
        rank -= 1
    scores[rank, i], partners[rank, i] = score, partner


@kernel
def _rank(
    rows: np.ndarray,
    columns: np.ndarray,
    width: int,
    sums: np.ndarray,
    scores: np.ndarray,
    partners: np.ndarray,
) -> None:
    """The best partners of N rows and then of M columns, without storing all N x M scores.

    A feature is `width` descriptor values, a multiple of 4, then its compass's x and y parts.
    """
    count, half = len(rows), (rows.shape[1] - width) // 2
    similarity, cos, sin = sums[0], sums[1], sums[2]
    last = scores.shape[0] - 1
    for i in range(count):
        for j in range(len(similarity)):
            similarity[j] = cos[j] = sin[j] = 0
        for d in range(0, width, 4):
            a, b, c, e = rows[i, d], rows[i, d + 1], rows[i, d + 2], rows[i, d + 3]
            for j in range(len(similarity)):
                part = a * columns[d, j] + b * columns[d + 1, j]
                similarity[j] += part + c * columns[d + 2, j] + e * columns[d + 3, j]
        for d in range(width, width + half):
            x, y = rows[i, d], rows[i, d + half]
            for j in range(len(similarity)):
                u, v = columns[d, j], columns[d + half, j]
                cos[j] += x * u + y * v
                sin[j] += x * v - y * u
        for j in range(len(similarity)):
            similarity[j] += math.sqrt(cos[j] * cos[j] + sin[j] * sin[j])
        for j in range(len(similarity)):
            if similarity[j] > scores[last, i]:
                _insert(scores, partners, i, similarity[j], j)
            if similarity[j] > scores[last, count + j]:
                _insert(scores, partners, count + j, similarity[j], i)


def _packed(features: Features) -> np.ndarray:
    count, width = features.descriptors.shape
    compasses = features.compasses.reshape(count, 2 * features.compasses.shape[2])
    return np.hstack([features.descriptors, np.zeros((count, -width % 4)), compasses], dtype="f4")


def best_partners(source: Features, target: Features, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count, N + M) scores and indices, best first: the source's keypoints, then the target's.

    A score is the descriptors' similarity plus the compasses' at their best turn.
    """
    rows, columns = _packed(source), np.ascontiguousarray(_packed(target).T)
    scores = np.full((count, len(rows) + columns.shape[1]), -9, np.float32)
    partners = np.zeros(scores.shape, np.int64)
    width = rows.shape[1] - 2 * source.compasses.shape[2]
    _rank(rows, columns, width, np.empty((3, columns.shape[1]), np.float32), scores, partners)
    return scores, partners


def _rotations(source: Features, target: Features) -> np.ndarray:
    """Row by row: the source's frame onto the target's, turned so that the compasses agree."""
    products = source.compasses @ target.compasses.transpose(0, 2, 1)
    angles = np.arctan2(
        products[:, 0, 1] - products[:, 1, 0], products[:, 0, 0] + products[:, 1, 1]
    )
    turns = np.zeros((len(angles), 3, 3))
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(angles)
    turns[:, 1, 0], turns[:, 0, 1], turns[:, 2, 2] = np.sin(angles), -np.sin(angles), 1
    return target.frames.transpose(0, 2, 1) @ turns @ source.frames


def nearest(source: Features, target: Features, config: MatchConfig) -> Matches:
    count, others = len(source.keypoints), len(target.keypoints)
    neighbours = min(config.neighbours, count, others)
    scores, partners = best_partners(source, target, neighbours + _ORDINARY_RANK)
    own = np.broadcast_to(np.r_[:count, :others], partners.shape)
    forward = np.arange(count + others) < count
    pairs = np.where(forward, own * others + partners, partners * others + own)[:neighbours]
    pairs, first = np.unique(pairs, return_index=True)
    rows, columns = np.divmod(pairs, others)
    # A match is distinctive if it beats what either of its keypoints finds anywhere.
    ordinary = (scores[-1, rows] + scores[-1, count + columns]) / 2
    margins = scores[:neighbours].ravel()[first] - ordinary
    most = min(_FEWEST_MATCHES + (count + others) // 2, config.most)
    kept = np.argsort(-margins, kind="stable")[:most]
    source, target = source.rows(rows[kept]), target.rows(columns[kept])
    return Matches(
        source.keypoints.astype(np.float64),
        target.keypoints.astype(np.float64),
        source.frames[:, 2],
        target.frames[:, 2],
        _rotations(source, target) if source.compasses.shape[2] else None,
        1 / (1 + np.exp(-(margins[kept].astype(np.float64) - config.margin) / config.softness)),
    )


METHODS = {"nearest": nearest}
