"""Stage: the neighbourhood of each keypoint, in a frame whose axis faces the viewpoint."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.patches import PatchConfig, Patches, cut_patches, frames_about, patch_axes
from regpipe.geometry.surface import Surface
from regpipe.pipeline.stage import StageConfig


@dataclass(frozen=True)
class PatchesConfig(StageConfig):
    method: str = "ball"


@dataclass(frozen=True)
class Neighbourhoods:
    surface: Surface
    keypoints: np.ndarray  # (B, 3)
    frames: np.ndarray  # (B, 3, 3): rows x, y and the axis
    patches: Patches


def ball(
    surface: Surface,
    keypoints: np.ndarray,
    towards: np.ndarray,
    shape: PatchConfig,
    config: PatchesConfig,
) -> Neighbourhoods:
    """`towards` is (B, 3): each axis takes the sign that agrees with its row."""
    axes = patch_axes(surface.grid, surface.normals, keypoints, shape.radius)
    axes = axes * np.where(np.sum(axes * towards, axis=1, keepdims=True) < 0, -1, 1)
    patches, frames = cut_patches(
        surface.grid, surface.normals, keypoints, frames_about(axes), shape
    )
    return Neighbourhoods(surface, keypoints, frames, patches)


METHODS = {"ball": ball}
