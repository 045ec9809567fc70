"""Two scans at one voxel size, and their stages: match, estimate, refine and verify."""

from dataclasses import replace

import numpy as np

from regpipe.geometry.motion_model import constrained, is_upright
from regpipe.geometry.surface import Surface
from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.match import Matches
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import FEWEST_CELLS, advance, level_of
from regpipe.pipeline.search.repeats import repeats
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.search.starts import shape_starts, upright_starts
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
        self.runner, self.voxel, self.given = runner, voxel, prior
        self.scans = source, target
        self.source, self.target = runner.map(
            lambda scan: level_of(runner, scan, voxel), [source, target]
        )
        self.prior = prior.between(self.source.frame, self.target.frame)

    def at(self, voxel: float, source: Scan | None = None, target: Scan | None = None) -> Pair:
        """The same scans, or parts of them, at another voxel size."""
        return Pair(
            self.runner, source or self.scans[0], target or self.scans[1], voxel, self.given
        )

    @property
    def surfaces(self) -> tuple[Surface, Surface]:
        return self.source.cloud.surface, self.target.cloud.surface

    def turned_round(self) -> Pair:
        turned = Pair(self.runner, self.scans[1], self.scans[0], self.voxel, self.given.inverted())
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
            return self.given.matrix.copy()
        transform = self.source.frame.transform(pose, self.target.frame)
        if not is_upright(self.given.motion):
            return transform
        return constrained(self.given.motion, transform, self.source.frame.origin)

    def describe(self, last_round: int) -> None:
        """The stages keypoints, patches and describe, for the rounds that a scan still lacks."""
        for number in range(last_round + 1):
            advance(self.runner, [self.source, self.target], number)
        self.views = self.source.view(last_round, self.prior), self.target.view(last_round)

    def match(self) -> None:
        matches = self.runner.stage("match", *(view.features for view in self.views))
        self.matches = self.prior.possible(matches)

    def starts(self) -> list[np.ndarray]:
        """The prior; and refined narrowly, since a wide pass may take a good one far away."""
        if not self.prior.is_rough:
            return [self.prior.matrix]
        source = replace(self.views[0], prior=self.prior._replace(reach=0.0))
        narrow = self.runner.stage("refine", source, self.views[1], [self.prior.matrix], False)
        return [self.prior.matrix, *narrow]

    def estimate(self, count: int) -> list[np.ndarray]:
        if self.prior.is_rough:
            return []
        poses = self.runner.stage("estimate", self.matches, count, self.runner.config.seed)
        return self.prior.admit(poses)

    def shape_starts(self) -> list[np.ndarray]:
        config = self.runner.config
        count = 0 if self.prior.is_rough else config.search.starts
        if count and is_upright(self.prior.motion) and not self.surfaces[0].is_sparse:
            poses = self.runner.timed("estimate", upright_starts, *self.surfaces, self.prior)
        else:
            poses = self.runner.timed("estimate", shape_starts, *self.surfaces, count, config.seed)
        return self.prior.admit(poses)

    def repeats(self, pose: np.ndarray, only_slides: bool = False) -> list[np.ndarray]:
        """A rough pose picks one repeat of a scene, but no one place along a slide."""
        only_slides |= self.prior.is_rough
        arguments = *self.surfaces, pose, only_slides, self.prior.free
        return self.prior.admit(self.runner.timed("estimate", repeats, *arguments))

    def refine(
        self, poses: list[np.ndarray], final: bool = False, is_hurried: bool = False
    ) -> list[np.ndarray]:
        """A pose that would be refined beyond the prior's distance stays as it is."""
        source = replace(self.views[0], is_hurried=is_hurried)
        refined = self.runner.stage("refine", source, self.views[1], poses, final)
        both = zip(map(self.prior.held, refined), poses, strict=True)
        return [new if self.prior.is_near(new) else old for new, old in both]

    def verify(self, poses: list[np.ndarray]) -> list[Candidate]:
        return self.runner.stage("verify", *self.views, self.matches, poses)

    def refine_and_verify(self, poses: list[np.ndarray]) -> list[Candidate]:
        """In order. The split into tasks ignores threads, so results do too."""

        def run(some: list[np.ndarray]) -> list[Candidate]:
            refined = [pose for pose in self.refine(some) if self.prior.is_near(pose)]
            return self.verify(refined) if refined else []

        size = min(_TASK, len(poses) // 2 + len(poses) % 2) or 1
        tasks = [poses[first : first + size] for first in range(0, len(poses), size)]
        return [candidate for part in self.runner.map(run, tasks) for candidate in part]

    def inliers(self, pose: np.ndarray) -> np.ndarray:
        """(K, 2, 3): the matches that a pose explains, each end in its own scan's frame."""
        kept = inliers(self.matches, pose)
        sources = self.source.frame.to_scan(self.matches.sources[kept])
        return np.stack([sources, self.target.frame.to_scan(self.matches.targets[kept])], axis=1)
