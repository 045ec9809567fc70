"""The per-pair half of the graph: match, estimate, refine and verify, in rounds while in doubt."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.surface import Surface
from regpipe.geometry.transforms import invert
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.match import Matches
from regpipe.pipeline.per_scan import FEWEST_CELLS, Progress, advance
from regpipe.pipeline.refine import approach, improves
from regpipe.pipeline.result import Verdict
from regpipe.pipeline.runner import Runner
from regpipe.pipeline.verdict import Judgement, chances, fits_cleanly, judge
from regpipe.pipeline.verify import Candidate
from regpipe.pipeline.view import View

SAME_POSE = 4.0  # voxels that two poses may move the source apart, as an RMS
_SETTLED = 0.95  # confidence above which more keypoints changed no pose in held-out rooms
_CARRIED = 4  # candidates that go on to the next round
_TASK = 8  # poses


class Solution(NamedTuple):
    pose: np.ndarray
    judgement: Judgement
    matches: np.ndarray  # (K, 2, 3): the source and target points of the inliers
    keypoints: int


def distinct(poses: list[np.ndarray], source: Surface) -> list[int]:
    """The indices of the poses that differ from every earlier one that is kept."""
    points = source.points[scattered(len(source.points), 48)]
    moved = (np.array(poses)[:, :3] @ np.c_[points, np.ones(len(points))].T).reshape(len(poses), -1)
    products = np.einsum("ai,bi->ab", moved, moved) / len(points)
    close = products.diagonal()[:, None] + products.diagonal() - 2 * products < SAME_POSE**2
    kept: list[int] = []
    for index in range(len(poses)):
        if not close[index, kept].any():
            kept.append(index)
    return kept


def _check(
    runner: Runner, source: View, target: View, matches: Matches, poses: list[np.ndarray]
) -> list[Candidate]:
    """Refine and verify, in order. The split into tasks ignores threads, so results do too."""

    def run(some: list[np.ndarray]) -> list[Candidate]:
        refined = runner.stage("refine", source, target, some, False)
        return runner.stage("verify", source, target, matches, refined)

    size = min(_TASK, len(poses) // 2 + len(poses) % 2) or 1
    tasks = [poses[first : first + size] for first in range(0, len(poses), size)]
    return [candidate for part in runner.map(run, tasks) for candidate in part]


def search(
    runner: Runner, source: Progress, target: Progress, start: np.ndarray, explore: bool
) -> Solution:
    """`start` is a pose to try as well, or the only one unless `explore`."""
    poses = [start]
    for number, (_, count) in enumerate(runner.config.rounds):
        advance(runner, [source, target], number)
        views = source.view(number), target.view(number)
        matches = runner.stage("match", views[0].features, views[1].features)
        if explore:
            poses += runner.stage("estimate", matches, count, runner.config.seed)
        elif number == 0:
            poses = runner.timed("refine", approach, *views, start)
        checked = _check(runner, *views, matches, poses)
        if number == 0:
            stay = checked[0]
        ranked = sorted(checked, key=lambda candidate: -candidate.log_odds)
        ranked = [ranked[i] for i in distinct([c.pose for c in ranked], source.cloud.surface)]
        if chances(ranked)[0] >= _SETTLED:
            break
        poses = [candidate.pose for candidate in ranked[:_CARRIED]]

    judgement, best = judge(ranked, runner.config.verify.confidence), ranked[0]
    if judgement.verdict is Verdict.AMBIGUOUS and fits_cleanly(stay):
        best = stay  # Where geometry cannot choose, the pose that the scans came in is likeliest.
    (pose,) = runner.stage("refine", *views, [best.pose], True)
    if not runner.timed("refine", improves, *views, pose, start):
        pose = start
    keypoints = sum(len(view.features.keypoints) for view in views)
    ends = np.stack([matches.sources, matches.targets], axis=1)
    return Solution(pose, judgement, ends[inliers(matches, best.pose)], keypoints)


def solve(
    runner: Runner, source: Progress, target: Progress, start: np.ndarray, explore: bool
) -> Solution:
    """The pose is `start` itself where nothing better was found."""
    cells = len(source.cloud.surface.points), len(target.cloud.surface.points)
    if min(cells) < FEWEST_CELLS:
        reason = f"The {'source' if cells[0] < cells[1] else 'target'} fills too few voxels."
        return Solution(start, Judgement(Verdict.FAILED, reason, 0.0), np.empty((0, 2, 3)), 0)
    if cells[0] > 2 * cells[1]:
        # The stages sample the source, and most of a map lies outside the overlap.
        back = invert(start)
        solution = solve(runner, target, source, back, explore)
        pose = start if solution.pose is back else invert(solution.pose)
        return solution._replace(pose=pose, matches=solution.matches[:, ::-1])
    return search(runner, source, target, start, explore)
