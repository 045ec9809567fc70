"""The pipeline's settings, and the function that each stage's `method` names."""

import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from regpipe.config import nearest_name, require_positive
from regpipe.errors import ConfigError
from regpipe.geometry.motion_model import ChosenMotion
from regpipe.geometry.patches import PatchConfig
from regpipe.geometry.surface import Surface
from regpipe.pipeline import (
    describe,
    downsample,
    estimate,
    keypoints,
    match,
    patches,
    refine,
    verify,
)
from regpipe.pipeline.describe import DescribeConfig, Features
from regpipe.pipeline.downsample import DownsampleConfig, Downsampled
from regpipe.pipeline.estimate import EstimateConfig
from regpipe.pipeline.keypoints import KeypointsConfig
from regpipe.pipeline.match import MatchConfig, Matches
from regpipe.pipeline.patches import Neighbourhoods, PatchesConfig
from regpipe.pipeline.refine import RefineConfig
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.stage import StageConfig
from regpipe.pipeline.verify import Candidate, VerifyConfig
from regpipe.pipeline.view import View

Poses = list[np.ndarray]


class Round(NamedTuple):
    keypoints: int  # a scan, the earlier rounds' included
    candidates: int


ROUNDS = (Round(128, 5), Round(320, 15), Round(800, 44), Round(2000, 124))
_ROUNDS_BY_EFFORT = {"low": 2, "normal": 3, "high": 4}


@dataclass(frozen=True)
class SearchConfig:
    """What is tried while the answer is in doubt."""

    settled: float = 0.97  # confidence at which the search stops
    starts: int = 900  # of ICP on shape alone; 0 leaves all poses to the descriptors
    coarser: float = 2.5  # times the first voxel size: gentle ground shows only from afar
    finer: float = 0.5  # times the first voxel size: trees and doorways show only from close by

    def __post_init__(self) -> None:
        require_positive(self, "settled", "coarser", "finer")
        if self.starts < 0:
            raise ValueError(f"starts must not be negative, but is {self.starts}")


@dataclass(frozen=True)
class PipelineConfig:
    voxel_size: float | None = None  # derived from the scans if unset
    effort: Literal["low", "normal", "high"] = "normal"
    motion: ChosenMotion = "rigid"
    within: float | None = None  # how far the source's centre may move, in the target's units
    seed: int = 0
    threads: int | None = None  # all cores if unset; the result does not depend on it
    search: SearchConfig = field(default_factory=SearchConfig)
    downsample: DownsampleConfig = field(default_factory=DownsampleConfig)
    keypoints: KeypointsConfig = field(default_factory=KeypointsConfig)
    patches: PatchesConfig = field(default_factory=PatchesConfig)
    describe: DescribeConfig = field(default_factory=DescribeConfig)
    match: MatchConfig = field(default_factory=MatchConfig)
    estimate: EstimateConfig = field(default_factory=EstimateConfig)
    refine: RefineConfig = field(default_factory=RefineConfig)
    verify: VerifyConfig = field(default_factory=VerifyConfig)

    def __post_init__(self) -> None:
        require_positive(self, "voxel_size", "within", "threads")
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, but is {self.seed}")

    @property
    def rounds(self) -> tuple[Round, ...]:
        return ROUNDS[: _ROUNDS_BY_EFFORT[self.effort]]


class Stages(NamedTuple):
    """Each stage's function. Its last argument is its section of the config."""

    downsample: Callable[[Scan, float, DownsampleConfig], Downsampled]
    keypoints: Callable[[Surface, int, int, KeypointsConfig], np.ndarray]
    patches: Callable[[Surface, np.ndarray, np.ndarray, PatchConfig, PatchesConfig], Neighbourhoods]
    describe: Callable[[Neighbourhoods, DescribeConfig], Features]
    match: Callable[[Features, Features, MatchConfig], Matches]
    estimate: Callable[[Matches, int, int, EstimateConfig], Poses]
    refine: Callable[[View, View, Poses, bool, RefineConfig], Poses]
    verify: Callable[[View, View, Matches, Poses, VerifyConfig], list[Candidate]]


def _function(stage: str, config: StageConfig, built_in: dict[str, Any]) -> Any:
    method = config.method
    if method in built_in:
        if config.settings:
            raise ConfigError(f"{stage}.settings are for a custom method, and '{method}' is not")
        return built_in[method]
    if ":" not in method:
        nearest = nearest_name(method, built_in)
        raise ConfigError(f"unknown {stage}.method '{method}'; did you mean '{nearest}'?")
    if str(Path.cwd()) not in sys.path:  # Last, so that a stray file there shadows no library.
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(method)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"{stage}.method '{method}' cannot be imported: {error}") from error


def choose_stages(config: PipelineConfig, functions: dict[str, Any]) -> Stages:
    """The config's methods, except where the caller gives a function."""
    for name in functions.keys() - Stages._fields:
        raise ConfigError(
            f"unknown stage '{name}'; did you mean '{nearest_name(name, Stages._fields)}'?"
        )
    modules = downsample, keypoints, patches, describe, match, estimate, refine, verify
    return Stages._make(
        functions.get(name) or _function(name, getattr(config, name), module.METHODS)
        for name, module in zip(Stages._fields, modules, strict=True)
    )
