"""The settings that fix a shape network. The defaults are the compact classifiers'."""

from dataclasses import dataclass, field
from typing import Literal

from regpipe.config import require_positive
from regpipe.models.config import BackboneConfig

ShapeTask = Literal["classifier", "segmenter", "normals"]
Architecture = Literal["point-tnt", "multi-scale", "patch"]


def _require_counts(config: object, *names: str) -> None:
    for name in names:
        if min(getattr(config, name), default=1) < 1:
            raise ValueError(f"{name} must all be above 0, not {list(getattr(config, name))}")


@dataclass(frozen=True)
class PointTnTConfig(BackboneConfig):
    """`heads: 0` turns the global attention off, and `local_heads: 0` the local one."""

    anchors: int | None = 64  # M; unset, every point is one
    neighbours: int = 12  # k
    anchor_width: int = 96
    edge_width: int = 16
    feature_width: int = 256
    head_width: int = 32

    def __post_init__(self) -> None:
        require_positive(self, "anchors", "neighbours", "blocks", "anchor_width", "edge_width")
        require_positive(self, "feature_width", "head_width", "local_head_width", "expansion")
        if min(self.heads, self.local_heads) < 0:
            raise ValueError("heads and local_heads must not be negative")
        if not 0 <= self.local_blocks <= self.blocks:
            raise ValueError(f"local_blocks must be from 0 to blocks, {self.blocks}")


@dataclass(frozen=True)
class MultiScaleConfig:
    samples: tuple[int, ...] = (128, 48)  # centres of the two embeddings; empty for no sampling
    scales: tuple[int, ...] = (4, 8, 16)  # neighbours
    widths: tuple[int, ...] = (48, 96)  # of the two embeddings; the encoders keep the second
    edge_layers: int = 1  # of each scale's MLP
    position: bool = True
    encoders: int = 4
    heads: int = 4
    softmax: Literal["two-way", "standard"] = "two-way"

    def __post_init__(self) -> None:
        require_positive(self, "edge_layers", "encoders", "heads")
        _require_counts(self, "samples", "scales", "widths")
        if len(self.samples) not in (0, 2) or list(self.samples) != sorted(self.samples)[::-1]:
            raise ValueError("samples must be empty, or two counts with the larger one first")
        if not self.scales or (self.samples and max(self.scales) > self.samples[0]):
            raise ValueError("scales needs a count, and none above the first of samples")
        if len(self.widths) != 2 or self.widths[1] % self.heads:
            raise ValueError("widths must be two, and the second a multiple of heads")
        if min(self.widths) < len(self.scales):
            raise ValueError("widths must be at least the number of scales")


@dataclass(frozen=True)
class PatchNetConfig:
    neighbours: int = 32  # at each level
    thinning: tuple[int, ...] = (1, 4, 24)  # each level takes one in so many of the cloud's points
    width: int = 32
    rounds: int = 3  # of fitting a plane

    def __post_init__(self) -> None:
        require_positive(self, "neighbours", "width", "rounds")
        _require_counts(self, "thinning")
        if not self.thinning:
            raise ValueError("thinning needs a level")


@dataclass(frozen=True)
class HeadConfig:
    widths: tuple[int, ...] = (256,)
    dropout: float = 0.2
    # The papers use batch norm. Behind Point-TnT, its running means lag at high learning rates.
    norm: Literal["layer", "batch"] = "layer"
    moments: tuple[int, ...] = ()  # as below, but of every point; for per-point tasks

    def __post_init__(self) -> None:
        _require_counts(self, "widths", "moments")
        if not self.widths or not 0 <= self.dropout < 1:
            raise ValueError("widths needs a layer, and dropout must be from 0 to below 1")


@dataclass(frozen=True)
class ShapeConfig:
    architecture: Architecture = "point-tnt"
    points: int = 1024  # N
    # Inputs beyond the papers' x, y and z, which let a small network learn in minutes.
    octaves: int = 3  # of sines and cosines of the coordinates
    moments: tuple[int, ...] = (12, 32)  # neighbourhoods whose mean, spread and plane are given
    point_tnt: PointTnTConfig = field(default_factory=PointTnTConfig)
    multi_scale: MultiScaleConfig = field(default_factory=MultiScaleConfig)
    patch: PatchNetConfig = field(default_factory=PatchNetConfig)
    head: HeadConfig = field(default_factory=HeadConfig)
    # The rest is filled in from the command and the data.
    task: ShapeTask = "classifier"
    classes: tuple[str, ...] = ()
    parts: tuple[int, ...] = ()  # how many each class has

    def __post_init__(self) -> None:
        _require_counts(self, "moments")
        most = max(self.first_samples or 1, self.reach, *self.head.moments)
        if self.points < most:
            raise ValueError(f"points must be at least the {most} that are sampled or searched for")
        if self.architecture == "patch" and self.task != "normals":
            raise ValueError("architecture is patch, which estimates only normals")
        if self.octaves < 0:
            raise ValueError(f"octaves must not be negative, but is {self.octaves}")

    @property
    def first_samples(self) -> int | None:
        if self.architecture == "point-tnt":
            return self.point_tnt.anchors
        return self.multi_scale.samples[0] if self.multi_scale.samples else None

    @property
    def reach(self) -> int:
        """How many neighbours an anchor needs."""
        if self.architecture == "multi-scale":
            return max((*self.multi_scale.scales, *self.moments))
        return max((self.point_tnt.neighbours * bool(self.point_tnt.local_blocks), *self.moments))

    def part_slice(self, label: int) -> slice:
        """Which of a segmenter's outputs are one class's parts."""
        return slice(sum(self.parts[:label]), sum(self.parts[: label + 1]))

    @property
    def outputs(self) -> int:
        counts = {"classifier": len(self.classes), "segmenter": sum(self.parts), "normals": 3}
        return counts[self.task]
