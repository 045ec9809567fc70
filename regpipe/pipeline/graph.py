"""The stage graph that every command runs. `Pipeline.solve` is the whole algorithm."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.config import ConfigSource, load_config
from regpipe.errors import InputError
from regpipe.geometry.transforms import invert
from regpipe.io.scan import load_contents
from regpipe.pipeline import stored
from regpipe.pipeline.config import PipelineConfig, choose_stages
from regpipe.pipeline.describe import Features
from regpipe.pipeline.frame import Prior
from regpipe.pipeline.result import Result, Verdict
from regpipe.pipeline.scan import Scan, shared_voxel, survey, units_hint
from regpipe.pipeline.search.level import (
    FEWEST_CELLS,
    Level,
    advance,
    describe_at,
    level_of,
    restore,
)
from regpipe.pipeline.search.pair import Pair, distinct
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.verdict.judge import Judgement, chances, fits_cleanly, judge
from regpipe.pipeline.verdict.residuals import measure
from regpipe.pipeline.verify import Candidate

ROUGH = 16.0  # voxels that a user's rough pose may be off
_SETTLED = 0.95  # confidence above which more keypoints changed no pose in held-out rooms
_CARRIED = 4  # candidates that go on to the next round
_LARGER = 2.0  # the ratio of areas from which the larger scan holds still


class Solution(NamedTuple):
    transform: np.ndarray
    judgement: Judgement
    matches: np.ndarray  # (K, 2, 3): the source and target points of the inliers
    keypoints: int


class Pipeline:
    """Settings and stages, ready for any number of scans. Keyword arguments replace stages."""

    def __init__(self, config: PipelineConfig | ConfigSource = None, **stages: Any) -> None:
        if not isinstance(config, PipelineConfig):
            config = load_config(PipelineConfig(), config)
        self.config, self.stages = config, choose_stages(config, stages)

    def runner(self) -> Runner:
        return Runner(self.config, self.stages)

    def prepare(self, source: Any, name: str = "scan") -> Scan:
        """A path, an (N, 3) array or tensor, or an Open3D cloud, read and measured."""
        if isinstance(source, Scan):
            return source
        contents = load_contents(source, name)
        return survey(contents.points, self.config.downsample.cells, contents)

    def voxel(self, *scans: Scan) -> float:
        """The size at which these scans are compared first."""
        return self.config.voxel_size or shared_voxel([scan.sizes for scan in scans])

    def register(self, source: Any, target: Any, init: np.ndarray | None = None) -> Result:
        """Find the transform from `source` to `target`, or refine the rough one in `init`."""
        started = time.perf_counter()
        prior = Prior(np.eye(4)) if init is None else Prior(init, ROUGH)
        with self.runner() as runner:
            source, target = runner.map(
                lambda given: runner.timed("downsample", self.prepare, *given),
                [(source, "source"), (target, "target")],
            )
            transform, judgement, matches, keypoints = self.solve(runner, source, target, prior)
            pair = Pair(runner, source, target, self.voxel(source, target), prior)
            surfaces = pair.source.cloud.surface, pair.target.cloud.surface
            fit = runner.timed(
                "verify", measure, *surfaces, pair.pose(transform), pair.target.frame
            )

        verdict, reason, confidence = judgement
        if verdict is not Verdict.ALIGNED and (hint := units_hint(source, target)):
            verdict, reason = Verdict.FAILED, reason + hint
        return Result(
            transform=transform,
            verdict=verdict,
            reason=reason,
            confidence=confidence,
            overlap=fit.overlap,
            rmse=fit.rmse,
            inliers=len(matches),
            matches=matches,
            information=fit.information,
            voxel_size=pair.voxel,
            keypoints=keypoints,
            seconds=time.perf_counter() - started,
            stage_seconds=runner.seconds,
        )

    def solve(self, runner: Runner, source: Scan, target: Scan, prior: Prior) -> Solution:
        pair = Pair(runner, source, target, self.voxel(source, target), prior)
        if not pair.is_describable:
            smaller = "source" if pair.source.cells < pair.target.cells else "target"
            judgement = Judgement(Verdict.FAILED, f"The {smaller} fills too few voxels.", 0.0)
            return Solution(prior.matrix.copy(), judgement, np.empty((0, 2, 3)), 0)
        if pair.source.cells > _LARGER * pair.target.cells:
            # The stages sample the source, and most of a map lies outside the overlap.
            back = prior._replace(matrix=invert(prior.matrix))
            found = self.solve(runner, target, source, back)
            stays = np.array_equal(found.transform, back.matrix)
            transform = prior.matrix.copy() if stays else invert(found.transform)
            return found._replace(transform=transform, matches=found.matches[:, ::-1])

        poses = [pair.prior.matrix]
        for number, (_, count) in enumerate(self.config.rounds):
            pair.describe(number)
            pair.match()
            checked = pair.refine_and_verify(
                poses + ([] if prior.is_rough else pair.estimate(count))
            )
            if number == 0:
                stay = checked[0]
            ranked = sorted(checked, key=lambda candidate: -candidate.log_odds)
            ranked = [ranked[i] for i in distinct([c.pose for c in ranked], pair.views[0].surface)]
            if chances(ranked)[0] >= _SETTLED:
                break
            poses = [candidate.pose for candidate in ranked[:_CARRIED]]

        judgement, best = judge(ranked, self.config.verify.confidence), ranked[0]
        if judgement.verdict is Verdict.AMBIGUOUS and fits_cleanly(stay):
            best = (
                stay  # Where geometry cannot choose, the pose that the scans came in is likeliest.
            )
        (final,) = pair.refine_and_verify([best.pose], final=True)
        if len(distinct([best.pose, final.pose], pair.views[0].surface)) > 1:
            judgement = judge([final], self.config.verify.confidence)
        keypoints = sum(len(view.features.keypoints) for view in pair.views)
        return Solution(pair.transform(final.pose), judgement, pair.inliers(best.pose), keypoints)

    def assess(self, runner: Runner, source: Scan, target: Scan, prior: Prior) -> Candidate:
        """One pose, verified with every round's keypoints; refined first if it is rough."""
        pair = Pair(runner, source, target, self.voxel(source, target), prior)
        pair.describe(len(self.config.rounds) - 1)
        pair.match()
        if not prior.is_rough:
            return pair.verify([pair.prior.matrix])[0]
        near = runner.stage("refine", *pair.views, [pair.prior.matrix], False)
        return pair.refine_and_verify(near, final=True)[0]

    def level(self, runner: Runner, scan: Scan, rounds: int, voxel: float | None = None) -> Level:
        """The scan at one voxel size, with the keypoints of so many rounds described."""
        level = level_of(runner, scan, voxel := voxel or self.voxel(scan))
        if level.cells < FEWEST_CELLS:
            raise InputError(f"the scan fills too few voxels of size {voxel:g} to be described")
        for number in range(rounds):
            advance(runner, [level], number)
        return level

    def describe(self, source: Any, count: int, voxel_size: float | None = None) -> Features:
        """Features at `count` random points of a scan, with keypoints in the scan's own units."""
        scan, rng = self.prepare(source), np.random.default_rng(self.config.seed)
        points = scan.points[rng.choice(len(scan.points), min(count, len(scan.points)), False)]
        with self.runner() as runner:
            level = self.level(runner, scan, 1, voxel_size)
            keypoints = level.frame.to_working(points)
            towards = level.view(0).depths.viewpoint - keypoints
            (pieces,) = describe_at(runner, [(level, keypoints, towards)])
        return Features.joined(pieces)._replace(keypoints=points)

    def save(self, runner: Runner, scan: Scan, path: Path, key: str) -> None:
        """Describe a scan in full, and store all that `load` needs to register it."""
        stored.save_level(path, scan, self.level(runner, scan, len(self.config.rounds)), key)

    def load(self, path: Path) -> Scan:
        scan, voxel, rounds, viewpoint = stored.load_level(path)
        with self.runner() as runner:
            restore(runner, scan, voxel, rounds, viewpoint)
        return scan
