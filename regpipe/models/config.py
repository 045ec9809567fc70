"""The settings that fix a network's shape. They are stored with its weights."""

from dataclasses import dataclass, field

from regpipe.geometry.patches import PatchConfig


@dataclass(frozen=True)
class BackboneConfig:
    """Point-TnT's widths, with the paper's symbols."""

    blocks: int = 3  # L
    local_blocks: int = 1  # how many of them, from the first, have the local branch
    anchor_width: int = 48  # d_Y
    edge_width: int = 8  # d_E
    feature_width: int = 96  # d_f
    heads: int = 3
    head_width: int = 16
    local_heads: int = 1
    local_head_width: int = 4
    expansion: int = 2  # of the MLP's hidden layer


@dataclass(frozen=True)
class DescriptorConfig:
    patch: PatchConfig = field(default_factory=PatchConfig)
    backbone: BackboneConfig = field(default_factory=BackboneConfig)
    head_width: int = 256
    outputs: int = 32
    compass: int = 16  # in-plane vectors, from which a match's turn about the axis is read
    facing: bool = True  # whether it also guesses the side that the sensor was on
