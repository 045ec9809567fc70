"""A scan as the pipeline holds it, and the voxel size for a pair of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from regpipe.geometry.voxels import middle_and_reach, scattered, voxel_for_cells
from regpipe.io.contents import Contents
from regpipe.pipeline.frame import Frame

_CENTRE_SAMPLE = 20_000
_STRAY = 20.0  # median distances from the middle
_RUNGS = 3  # voxel sizes to a doubling
_COARSEST = 1.2  # of the smaller scan's own voxel
LARGEST_RATIO = 9.0  # of the two scans' own voxels: a scan in a map of 80 times its area


@dataclass(frozen=True, eq=False)
class Scan:
    """Pass one to `Pipeline.register` for each of its pairs, and it is described only once."""

    points: np.ndarray  # (N, 3) float64
    middle: np.ndarray
    voxel: float  # the size that suits this scan alone
    finest_voxel: float  # about the spacing of its points
    contents: Contents | None = None  # colours, intensity, normals, faces, unit and scanners
    levels: dict[Any, Any] = field(default_factory=dict, repr=False)  # the work done on it so far
    saved: Any = field(default=None, repr=False)  # the `SavedMap`, if this only stands for one

    @cached_property
    def centre(self) -> np.ndarray:
        """The mean of its points, but for strays."""
        points = self.points[scattered(len(self.points), _CENTRE_SAMPLE)]
        distances = np.linalg.norm(points - self.middle, axis=1)
        return points[distances <= _STRAY * np.median(distances)].mean(axis=0)

    @property
    def sizes(self) -> tuple[float, float]:
        return self.voxel, self.finest_voxel

    def scaled(self, factors: np.ndarray) -> Scan:
        """With each axis multiplied by its factor. They may differ only in sign."""
        contents, size = self.contents and self.contents.scaled(factors), abs(factors[0])
        points = contents.points if contents else self.points * factors
        return Scan(
            points, self.middle * factors, size * self.voxel, size * self.finest_voxel, contents
        )

    def frame(self, voxel: float) -> Frame:
        return Frame(self.middle, voxel)


def survey(points: np.ndarray, cells: int, contents: Contents | None = None) -> Scan:
    middle, reach = middle_and_reach(points)
    return Scan(points, middle, *voxel_for_cells(points, middle, reach, cells), contents)


def on_ladder(voxel: float) -> float:
    """The nearest of a few sizes, so that a scan's pairs can share its descriptors."""
    return 2 ** (round(_RUNGS * math.log2(voxel)) / _RUNGS)


def shared_voxel(sizes: Sequence[tuple[float, float]]) -> float:
    """One size for two scans or more, from each one's own and its finest.

    It is fine enough for the smaller of the two middling scans, and coarse enough for three in four
    of all.
    """
    voxels, finest = np.transpose(sizes)
    small, large = (np.quantile(voxels, 0.5, method=way) for way in ("lower", "higher"))
    spacing = np.quantile(finest, 0.75, method="higher")
    voxel = max(min(math.sqrt(small * large), _COARSEST * small), spacing, large / LARGEST_RATIO)
    return on_ladder(voxel)
