"""The stage graph that every command runs. `Pipeline.solve` is the whole algorithm."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.config import ConfigSource, load_config
from regpipe.errors import InputError
from regpipe.geometry.motion_model import constrained, is_upright
from regpipe.geometry.transforms import transform_points
from regpipe.io.archive import is_map
from regpipe.io.scan import load_contents
from regpipe.pipeline import stored
from regpipe.pipeline.config import ROUNDS, PipelineConfig, choose_stages
from regpipe.pipeline.conversion import Converted, convert
from regpipe.pipeline.describe import Features
from regpipe.pipeline.prior import Prior, Within
from regpipe.pipeline.result import Result, Verdict
from regpipe.pipeline.scan import Scan, shared_voxel, survey
from regpipe.pipeline.search.level import (
    FEWEST_CELLS,
    Level,
    advance,
    describe_at,
    level_of,
    restore,
)
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.plan import attempts
from regpipe.pipeline.search.pool import Pool
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.search.scale import guesses, with_scale_judged, within_at
from regpipe.pipeline.search.solution import Solution
from regpipe.pipeline.verdict.causes import cause, too_fine
from regpipe.pipeline.verdict.contest import contest, finish
from regpipe.pipeline.verdict.judge import Judgement, judge, untrusted
from regpipe.pipeline.verify import Candidate

ROUGH = 16.0  # voxels that a user's rough pose may be off
_GLANCE = 2  # attempts at a scan whose units or handedness were changed


class Pipeline:
    """Settings and stages, ready for any number of scans. Keyword arguments replace stages."""

    def __init__(self, config: PipelineConfig | ConfigSource = None, **stages: Any) -> None:
        if not isinstance(config, PipelineConfig):
            config = load_config(PipelineConfig(), config)
        self.config, self.stages = config, choose_stages(config, stages)

    def runner(self) -> Runner:
        return Runner(self.config, self.stages)

    def prepare(self, source: Any, name: str = "scan") -> Scan:
        """A path, an (N, 3) array or tensor, or an Open3D cloud, read and measured; or a .map."""
        if isinstance(source, Scan):
            return source
        if is_map(source):
            from regpipe.maps.saved import SavedMap

            return SavedMap(source).outline
        contents = load_contents(source, name)
        return survey(contents.points, self.config.downsample.cells, contents)

    def voxel(self, *scans: Scan) -> float:
        """The size at which these scans are compared first."""
        return self.config.voxel_size or shared_voxel([scan.sizes for scan in scans])

    def _limited(self, source: Scan, prior: Prior) -> Prior:
        """With the config's motion and distance, unless it has its own."""
        motion = self.config.motion if prior.motion == "rigid" else prior.motion
        matrix, within = prior.matrix, prior.within
        if is_upright(motion):
            matrix = constrained(motion, matrix, source.middle)
        if self.config.within and not within:
            within = Within(
                source.centre, transform_points(matrix, source.centre), self.config.within
            )
        return Prior(matrix, prior.reach, motion, within)

    def pair(self, runner: Runner, source: Scan, target: Scan, prior: Prior) -> Pair:
        """The smaller scan moves: stages sample it, and most of a map is outside the overlap."""
        pair = Pair(
            runner, source, target, self.voxel(source, target), self._limited(source, prior)
        )
        return pair.turned_round() if pair.source.cells > pair.target.cells else pair

    def register(self, source: Any, target: Any, init: np.ndarray | None = None) -> Result:
        """Find the transform from `source` to `target`, or refine the rough one in `init`."""
        started, config = time.perf_counter(), self.config
        with self.runner() as runner:
            source, target = runner.map(
                lambda given: runner.timed("downsample", self.prepare, *given),
                [(source, "source"), (target, "target")],
            )
            if target.saved:
                from regpipe.maps.search import locate

                found_in_map = locate(self, source, target.saved, init)
                return replace(found_in_map, seconds=time.perf_counter() - started)
            scans = convert(source, target, config.downsample.cells, config.motion)
            if config.motion == "similarity":
                scans, found = self._solve_with_scale(runner, scans, init)
            else:
                found = self.solve(runner, scans.source, scans.target, self._prior(scans, init))
                found = found._replace(judgement=self._explained(runner, scans, found.judgement))
            pair = Pair(runner, *scans[:2], self.voxel(*scans[:2]), Prior(found.transform))
            result = found.result(pair, target.contents.unit if target.contents else None)
        return replace(scans.restored(result), seconds=time.perf_counter() - started)

    def _prior(self, scans: Converted, init: np.ndarray | None) -> Prior:
        """A distance makes a rough pose the middle of a search."""
        is_rough = init is not None and not self.config.within
        matrix = np.eye(4) if init is None else scans.inner(init)
        return Prior(matrix, ROUGH if is_rough else 0.0, scans.motion)

    def _solve_with_scale(
        self, runner: Runner, scans: Converted, init: np.ndarray | None
    ) -> tuple[Converted, Solution]:
        def search(scaled: Converted, prior: Prior) -> Iterator[Pool]:
            pair = self.pair(runner, scaled.source, scaled.target, prior)
            return self.search(pair) if pair.is_describable else iter(())

        if init is not None:
            inner = scans.from_target @ init @ np.linalg.inv(scans.from_source)
            scans = scans.rescaled(float(np.cbrt(np.linalg.det(inner))))
        prior = self._limited(scans.source, self._prior(scans, init))
        first = 1.0 if init is not None else scans.target.voxel / scans.source.voxel
        for scaled, transform, is_last in guesses(scans, prior, first, self.config.effort, search):
            start = prior._replace(matrix=transform, within=within_at(prior, scaled))
            found = self.solve(runner, *scaled[:2], start, None if is_last else _GLANCE)
            if found.judgement.verdict is not Verdict.FAILED or is_last:
                found = with_scale_judged(found, scaled)
                if found.judgement.confidence >= self.config.search.settled or is_last:
                    return scaled, found
        raise AssertionError("the last guess is always taken")

    def solve(
        self, runner: Runner, source: Scan, target: Scan, prior: Prior, most: int | None = None
    ) -> Solution:
        """Search until the answer is sure, or for `most` attempts; refine it, and judge it."""
        pair = self.pair(runner, source, target, prior)
        if not pair.is_describable:
            smaller = "target" if pair.is_turned else "source"
            return Solution(prior.matrix.copy(), untrusted(f"The {smaller} fills too few voxels."))
        for pool in islice(self.search(pair), most):
            standing = contest(pool, most=2)
            if standing.is_sure(self.config.search.settled):
                break
        standing = finish(pool, contest(pool) if standing.rivals else standing)
        judgement = runner.timed("verify", judge, pool, standing, self.config.verify)
        found = Solution.of(pool, standing, judgement)
        if judgement.verdict is not Verdict.ALIGNED and not judgement.is_explained:
            found = found.recoloured(pool, standing)
        return found.inverted(self._limited(source, prior)) if pair.is_turned else found

    def search(self, first: Pair) -> Iterator[Pool]:
        """All stages, again with more keypoints or at another voxel size for as long as asked."""
        pool, started = Pool(first), set()
        for pair, number in attempts(first):
            pair.describe(number)
            pair.match()
            poses = pool.take_back(pair) + pair.estimate(ROUNDS[number].candidates)
            pool.add(pair, pair.refine_and_verify(poses) or pair.verify([pair.prior.matrix]))
            if pair not in started and pool.wants_starts(pair, number):
                started.add(pair)
                pool.add(pair, pair.refine_and_verify(pair.shape_starts()))
            pool.add_repeats(1 + number)
            pool.add_repeats(1)
            yield pool

    def _explained(self, runner: Runner, scans: Converted, found: Judgement) -> Judgement:
        """A failure with its cause, if one can be shown."""

        source, target = scans[:2]

        def fits(changed: Scan) -> float:
            glance = self.solve(
                runner, changed, target, Prior(np.eye(4), motion=scans.motion), _GLANCE
            )
            return glance.judgement.overlap * (glance.judgement.verdict is Verdict.ALIGNED)

        if found.verdict is not Verdict.FAILED or found.is_explained:
            return found
        if self.config.voxel_size:
            return too_fine(self.config.voxel_size, source, target) or found
        if self.config.within:
            return found._replace(
                reason=f"No pose within {self.config.within:g} can be trusted. {found.reason}"
            )
        return cause(source, target, found, fits) or found

    def assess(self, runner: Runner, source: Scan, target: Scan, prior: Prior) -> Candidate:
        """One pose, verified with every round's keypoints; refined first if it is rough."""
        pair = Pair(
            runner, source, target, self.voxel(source, target), self._limited(source, prior)
        )
        pair.describe(len(self.config.rounds) - 1)
        pair.match()
        poses = [pair.prior.matrix]
        if prior.is_rough:
            poses = pair.refine(pair.refine(poses), final=True)
        return pair.verify(poses)[0]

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
