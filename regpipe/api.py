"""One call for the common case."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from regpipe.config import ConfigSource, load_config, updated
from regpipe.io.matrix import as_matrix, check_matrix
from regpipe.io.selection import Picker, Use, picked_pair
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.result import Result
from regpipe.pipeline.scan import Scan
from regpipe.targets.lists import is_list, read_lists


def pipeline_config(
    config: PipelineConfig | ConfigSource = None,
    *,
    descriptor: str | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    **settings: Any,
) -> PipelineConfig:
    """A preset, file or mapping, changed by those options that are set."""
    if isinstance(config, PipelineConfig):
        loaded = load_config(config, **settings)
    else:
        loaded = load_config(PipelineConfig(), config, **settings)
    describe = {"method": descriptor, "weights": weights and str(weights), "device": device}
    return updated(loaded, {"describe": {key: value for key, value in describe.items() if value}})


def register(
    source: Any,
    target: Any,
    *,
    init: Any = None,
    use: Use | None = None,
    motion: str | None = None,
    within: float | None = None,
    voxel_size: float | None = None,
    effort: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    descriptor: str | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    config: PipelineConfig | ConfigSource = None,
    **stages: Any,
) -> Result:
    """Find the transform that maps `source` into `target`'s frame, and say if it is right.

    A scan is a path, an (N, 3) array or tensor, or an Open3D cloud. The target may be a .map,
    and both may be lists of surveyed targets. `init` is a rough 4x4, or its file, to refine in
    place of a search. `use` picks the points that drive the fit, as
    "classification=2,6" or {"classification": [2, 6]}; a scan without the field is used whole.
    The other options are those of `regpipe register`, and a function passed under a stage's name
    replaces that stage.
    """
    settings = pipeline_config(
        config,
        motion=motion,
        within=within,
        voxel_size=voxel_size,
        effort=effort,
        seed=seed,
        threads=threads,
        descriptor=descriptor,
        weights=weights,
        device=device,
    )
    return OneTarget(Pipeline(settings, **stages), target, init, use).register(source).result


class Registered(NamedTuple):
    result: Result
    scans: list[Any]  # the source and the target as they were fitted
    notes: list[str]


class OneTarget:
    """Registers any number of sources, and reads and describes their target once."""

    def __init__(self, pipeline: Pipeline, target: Any, init: Any, use: Use | None) -> None:
        self._pipeline, self._target, self._use = pipeline, target, use
        self._init = None if init is None else as_matrix(init, "init")
        self._picker = Picker(target, "target", use) if use else None
        self._prepared: Scan | None = None

    def _picked(self, source: Any) -> tuple[list[Any], list[str]]:
        if self._use and self._picker:
            return picked_pair(Picker(source, "source", self._use), self._picker)
        return [source, self._target], []

    def _check_init(self, has_unit: bool) -> None:
        """Only a free scale or a stated unit accounts for a rough pose that is not rigid."""
        if self._init is not None and not has_unit and self._pipeline.config.motion != "similarity":
            check_matrix(self._init, "init")

    def open(self) -> None:
        """Read the target now, so that its faults are not taken for a source's."""
        target = self._picker.picked if self._picker else self._target
        if not is_list(target, "target"):
            self._prepared = self._pipeline.prepare(target, "target")

    def register(self, source: Any) -> Registered:
        """Two lists of targets are paired, and all else goes through the pipeline."""
        pipeline, (given, notes) = self._pipeline, self._picked(source)
        if lists := read_lists(*given):
            from regpipe.targets.api import register_lists

            self._check_init(any(each.unit for each in lists))
            if result := register_lists(*lists, pipeline.config, self._init):
                return Registered(result, given, notes)
        started = time.perf_counter()
        with pipeline.runner() as runner:
            scans = runner.map(
                lambda each: runner.timed("downsample", pipeline.prepare, *each),
                [(given[0], "source"), (self._prepared or given[1], "target")],
            )
        self._prepared = scans[1]
        self._check_init(any(scan.contents and scan.contents.unit for scan in scans))
        result = pipeline.register(scans[0], scans[1], self._init)
        result.stage_seconds["downsample"] += runner.seconds["downsample"]
        return Registered(replace(result, seconds=time.perf_counter() - started), scans, notes)
