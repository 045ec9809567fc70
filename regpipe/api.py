"""One call for the common case."""

from pathlib import Path
from typing import Any

import numpy as np

from regpipe.config import ConfigSource, load_config, updated
from regpipe.io.matrix import as_matrix
from regpipe.io.selection import Use, select
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.result import Result
from regpipe.targets.lists import read_lists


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

    A scan is a path, an (N, 3) array or tensor, or an Open3D cloud. `init` is a rough 4x4, or its
    file, to refine in place of a search. `use` picks the points that drive the fit, as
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
    if init is not None:
        init = as_matrix(init, "init")
    if use:
        (source, target), _ = select(source, target, use)
    return register_with(Pipeline(settings, **stages), source, target, init)


def register_with(pipeline: Pipeline, source: Any, target: Any, init: np.ndarray | None) -> Result:
    """Two lists of targets are paired, and all else goes through the pipeline."""
    if lists := read_lists(source, target):
        from regpipe.targets.api import register_lists

        if result := register_lists(*lists, pipeline.config, init):
            return result
    return pipeline.register(source, target, init)
