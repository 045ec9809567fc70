"""The stage graph that `register`, `benchmark` and `describe` all run."""

import time
from typing import Any

import numpy as np

from regpipe.config import ConfigSource, load_config
from regpipe.errors import InputError
from regpipe.geometry.transforms import rigid, transform_points
from regpipe.io import load_scan
from regpipe.pipeline import per_scan, residuals
from regpipe.pipeline.config import PipelineConfig, choose_stages
from regpipe.pipeline.describe import Features
from regpipe.pipeline.result import Result, Verdict
from regpipe.pipeline.runner import Runner
from regpipe.pipeline.scan import Scan, shared_voxel, survey, units_hint
from regpipe.pipeline.search import solve


class Pipeline:
    """Settings and stages, ready for any number of scans. Keyword arguments replace stages."""

    def __init__(self, config: PipelineConfig | ConfigSource = None, **stages: Any) -> None:
        if not isinstance(config, PipelineConfig):
            config = load_config(PipelineConfig(), config)
        self.config, self.stages = config, choose_stages(config, stages)

    def prepare(self, source: Any, name: str = "scan") -> Scan:
        """A path, an (N, 3) array or tensor, or an Open3D cloud, read and measured."""
        if isinstance(source, Scan):
            return source
        return survey(load_scan(source, name), self.config.downsample.cells)

    def describe(self, source: Any, count: int, voxel_size: float | None = None) -> Features:
        """Features at `count` random points of a scan, with keypoints in the scan's own units."""
        scan = self.prepare(source)
        voxel = voxel_size or self.config.voxel_size or shared_voxel(scan, scan)
        rng = np.random.default_rng(self.config.seed)
        points = scan.points[rng.choice(len(scan.points), min(count, len(scan.points)), False)]
        keypoints = (points - scan.middle) / voxel
        with Runner(self.config, self.stages) as runner:
            progress = per_scan.start(runner, scan, voxel)
            if len(progress.cloud.surface.points) < per_scan.FEWEST_CELLS:
                raise InputError(f"the scan fills too few voxels of size {voxel:g} to be described")
            per_scan.advance(runner, [progress], 0)
            towards = progress.view(0).depths.viewpoint - keypoints
            (pieces,) = per_scan.describe_at(runner, [(progress, keypoints, towards)])
        return Features.joined(pieces)._replace(keypoints=points)

    def register(self, source: Any, target: Any, init: np.ndarray | None = None) -> Result:
        """Find the transform from `source` to `target`, or refine the rough one in `init`."""
        started = time.perf_counter()
        with Runner(self.config, self.stages) as runner:
            inputs = [(source, "source"), (target, "target")]
            scans = runner.map(
                lambda given: runner.timed("downsample", self.prepare, *given), inputs
            )
            voxel = self.config.voxel_size or shared_voxel(*scans)
            moving, fixed = runner.map(lambda scan: per_scan.start(runner, scan, voxel), scans)

            # The stages work in voxels from each scan's middle, so map coordinates lose nothing.
            middle, target_middle = scans[0].middle, scans[1].middle
            given = np.eye(4) if init is None else init
            start = rigid(given[:3, :3], (transform_points(given, middle) - target_middle) / voxel)
            pose, judgement, matches, keypoints = solve(runner, moving, fixed, start, init is None)
            surfaces = moving.cloud.surface, fixed.cloud.surface
            fit = runner.timed("verify", residuals.measure, *surfaces, pose, voxel, target_middle)
            shift = target_middle + voxel * pose[:3, 3] - pose[:3, :3] @ middle
            transform = given.copy() if pose is start else rigid(pose[:3, :3], shift)

        verdict, reason, confidence = judgement
        if verdict is not Verdict.ALIGNED and (hint := units_hint(*scans)):
            verdict, reason = Verdict.FAILED, reason + hint
        return Result(
            transform=transform,
            verdict=verdict,
            reason=reason,
            confidence=confidence,
            overlap=fit.overlap,
            rmse=fit.rmse,
            inliers=len(matches),
            matches=matches * voxel + [middle, target_middle],
            information=fit.information,
            voxel_size=voxel,
            keypoints=keypoints,
            seconds=time.perf_counter() - started,
            stage_seconds=runner.seconds,
        )
