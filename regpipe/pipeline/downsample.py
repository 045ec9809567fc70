"""Stage: a scan at the pair's voxel size. From here on lengths are in voxels from its middle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regpipe.config import require_positive
from regpipe.geometry.grid import Grid, build_grid
from regpipe.geometry.surface import Surface, build_surface, sparse_surface
from regpipe.geometry.voxels import voxel_means
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.stage import StageConfig

DETAIL_SCALE = 2.0  # units of the detail grid to a voxel
_DETAIL_CELLS = 4  # along a voxel's edge
_SPARSE = 0.6  # of a scan's spacing: at a finer voxel its points have no neighbours
_MOST_LONE_POINTS = 5000  # that are kept as such; a larger scan has dense parts to work on


@dataclass(frozen=True)
class DownsampleConfig(StageConfig):
    method: str = "voxels"
    cells: int = 5000  # that a scan should fill, where no voxel size is given

    def __post_init__(self) -> None:
        require_positive(self, "cells")


@dataclass(frozen=True)
class Downsampled:
    surface: Surface
    detail: np.ndarray  # (N, 3): finer points, for the last refinement

    @cached_property
    def detail_grid(self) -> Grid:
        return build_grid(self.detail * DETAIL_SCALE)[0]


def voxels(scan: Scan, voxel: float, config: DownsampleConfig) -> Downsampled:
    """One pass over the scan gives the detail, and the detail gives the surface."""
    detail = voxel_means(scan.points, scan.middle, voxel / _DETAIL_CELLS)[0] / _DETAIL_CELLS
    if voxel < _SPARSE * scan.finest_voxel and len(detail) <= _MOST_LONE_POINTS:
        return Downsampled(sparse_surface(detail), detail)
    return Downsampled(build_surface(voxel_means(detail, np.zeros(3), 1.0)[0]), detail)


METHODS = {"voxels": voxels}
