"""The per-pair half of the graph: match, estimate, refine and verify, in rounds while in doubt."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import rms_distance
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.per_scan import Progress, advance
from regpipe.pipeline.runner import Runner
from regpipe.pipeline.verdict import chances
from regpipe.pipeline.verify import Candidate

SAME_POSE = 4.0  # voxels that two poses may move the source apart, as an RMS
_SETTLED = 0.98  # confidence at which more keypoints would change nothing
_CARRIED = 4  # candidates that go on to the next round
_TASK = 8  # poses


class Found(NamedTuple):
    ranked: list[Candidate]  # distinct poses, the best first
    keypoints: int


def distinct(poses: list[np.ndarray], points: np.ndarray, apart: float) -> list[int]:
    """The indices of the poses that differ from every earlier one that is kept."""
    moved = (np.array(poses)[:, :3] @ np.c_[points, np.ones(len(points))].T).reshape(len(poses), -1)
    products = np.einsum("ai,bi->ab", moved, moved) / len(points)
    close = products.diagonal()[:, None] + products.diagonal() - 2 * products < apart**2
    kept: list[int] = []
    for index in range(len(poses)):
        if not close[index, kept].any():
            kept.append(index)
    return kept


def search(
    runner: Runner, source: Progress, target: Progress, start: np.ndarray | None, explore: bool
) -> Found:
    """`start` is a pose to try as well, or the only one unless `explore`."""
    points = source.cloud.surface.points
    probes = points[scattered(len(points), 48)]
    ranked: list[Candidate] = []
    for number, (_, count) in enumerate(runner.config.rounds):
        advance(runner, [source, target], number)
        views = source.view(number), target.view(number)
        matches = runner.stage("match", views[0].features, views[1].features)
        poses = [candidate.pose for candidate in ranked[:_CARRIED]]
        poses += [start] if number == 0 and start is not None else []
        poses += runner.stage("estimate", matches, count, runner.config.seed) if explore else []

        def check(poses: list[np.ndarray], views=views, matches=matches) -> list[Candidate]:
            refined = runner.stage("refine", source.cloud, target.cloud, poses, False)
            return runner.stage("verify", *views, matches, refined)

        tasks = max(2, -(-len(poses) // _TASK))
        checked = runner.map(check, [poses[task::tasks] for task in range(min(tasks, len(poses)))])
        ranked = sorted((c for part in checked for c in part), key=lambda c: -c.log_odds)
        if ranked:
            ranked = [ranked[i] for i in distinct([c.pose for c in ranked], probes, SAME_POSE)]
            if chances(ranked)[0] >= _SETTLED:
                break
    return Found(ranked, sum(len(view.features.keypoints) for view in views))
