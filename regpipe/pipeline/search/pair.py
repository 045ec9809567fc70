"""Two scans at one voxel size, and their stages: match, estimate, refine and verify."""

import numpy as np

from regpipe.geometry.surface import Surface
from regpipe.geometry.transforms import invert
from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.frame import Prior
from regpipe.pipeline.match import Matches
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import FEWEST_CELLS, advance, level_of
from regpipe.pipeline.search.repeats import repeats
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.search.starts import shape_starts
from regpipe.pipeline.verify import Candidate
from regpipe.pipeline.view import View

_TASK = 8  # poses


class Pair:
    """Poses are between the two working frames."""

    views: tuple[View, View]
    matches: Matches
    is_turned = False  # whether its source is the caller's target

    def __init__(
        self, runner: Runner, source: Scan, target: Scan, voxel: float, prior: Prior
    ) -> None:
        self.runner, self.voxel, self._given = runner, voxel, prior.matrix
        self.scans = source, target
        self.source, self.target = runner.map(
            lambda scan: level_of(runner, scan, voxel), [source, target]
        )
        self.prior = prior._replace(matrix=self.pose(prior.matrix))

    def at(self, voxel: float, source: Scan | None = None, target: Scan | None = None) -> Pair:
        """The same scans, or parts of them, at another voxel size."""
        prior = self.prior._replace(matrix=self._given)
        return Pair(self.runner, source or self.scans[0], target or self.scans[1], voxel, prior)

    @property
    def surfaces(self) -> tuple[Surface, Surface]:
        return self.source.cloud.surface, self.target.cloud.surface

    def turned_round(self) -> Pair:
        prior = self.prior._replace(matrix=invert(self._given))
        turned = Pair(self.runner, self.scans[1], self.scans[0], self.voxel, prior)
        turned.is_turned = True
        return turned

    @property
    def is_describable(self) -> bool:
        return min(self.source.cells, self.target.cells) >= FEWEST_CELLS

    def pose(self, transform: np.ndarray) -> np.ndarray:
        return self.source.frame.pose(transform, self.target.frame)

    def transform(self, pose: np.ndarray) -> np.ndarray:
        """The prior comes back without rounding."""
        if np.array_equal(pose, self.prior.matrix):
            return self._given.copy()
        return self.source.frame.transform(pose, self.target.frame)

    def describe(self, last_round: int) -> None:
        """The stages keypoints, patches and describe, for the rounds that a scan still lacks."""
        for number in range(last_round + 1):
            advance(self.runner, [self.source, self.target], number)
        self.views = self.source.view(last_round, self.prior), self.target.view(last_round)

    def match(self) -> None:
        self.matches = self.runner.stage("match", *(view.features for view in self.views))

    def estimate(self, count: int) -> list[np.ndarray]:
        if self.prior.is_rough:
            return []
        return self.runner.stage("estimate", self.matches, count, self.runner.config.seed)

    def shape_starts(self) -> list[np.ndarray]:
        config = self.runner.config
        count = 0 if self.prior.is_rough else config.search.starts
        return self.runner.timed("estimate", shape_starts, *self.surfaces, count, config.seed)

    def repeats(self, pose: np.ndarray, only_slides: bool = False) -> list[np.ndarray]:
        """A rough pose picks one repeat of a scene, but no one place along a slide."""
        only_slides |= self.prior.is_rough
        return self.runner.timed("estimate", repeats, *self.surfaces, pose, only_slides)

    def refine(self, poses: list[np.ndarray], final: bool = False) -> list[np.ndarray]:
        return self.runner.stage("refine", *self.views, poses, final)

    def verify(self, poses: list[np.ndarray]) -> list[Candidate]:
        return self.runner.stage("verify", *self.views, self.matches, poses)

    def refine_and_verify(self, poses: list[np.ndarray]) -> list[Candidate]:
        """In order. The split into tasks ignores threads, so results do too."""

        def run(some: list[np.ndarray]) -> list[Candidate]:
            return self.verify(self.refine(some))

        size = min(_TASK, len(poses) // 2 + len(poses) % 2) or 1
        tasks = [poses[first : first + size] for first in range(0, len(poses), size)]
        return [candidate for part in self.runner.map(run, tasks) for candidate in part]

    def inliers(self, pose: np.ndarray) -> np.ndarray:
        """(K, 2, 3): the matches that a pose explains, each end in its own scan's frame."""
        kept = inliers(self.matches, pose)
        sources = self.source.frame.to_scan(self.matches.sources[kept])
        return np.stack([sources, self.target.frame.to_scan(self.matches.targets[kept])], axis=1)
