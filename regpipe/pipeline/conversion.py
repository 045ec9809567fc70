"""Scans in the form that the stages need: in one unit, and a 2D scan as walls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regpipe.geometry.motion_model import Motion
from regpipe.geometry.transforms import nearest_rotation, rigid, transform_points
from regpipe.geometry.voxels import middle_and_reach, voxel_for_cells, voxel_means
from regpipe.io.contents import Contents
from regpipe.io.matrix import check_matrix
from regpipe.pipeline.result import Alternative, Result
from regpipe.pipeline.scan import Scan, shared_voxel, survey

_FLAT = 1e-6  # of a scan's size: heights that differ by less are one
_CURVE_CELLS = 300  # that a 2D scan should fill
_AREA = 3.0  # times as many cells at half the voxel size: 2 for a curve, and 4 for an area
_WALL = np.arange(-8, 8.1, 0.5)  # voxels: the heights of a wall's points


class Converted(NamedTuple):
    """Two scans, and the (4, 4) that took each there from its file's frame."""

    source: Scan
    target: Scan
    from_source: np.ndarray = np.eye(4)
    from_target: np.ndarray = np.eye(4)
    motion: Motion = "rigid"  # what the scans themselves allow

    def inner(self, transform: np.ndarray) -> np.ndarray:
        """A caller's rough transform, between the converted scans, where it must be rigid."""
        matrix = check_matrix(
            self.from_target @ transform @ np.linalg.inv(self.from_source), "init"
        )
        if self._is_unchanged:
            return transform
        rotation, middle = nearest_rotation(matrix[:3, :3]), self.source.middle
        return rigid(rotation, transform_points(matrix, middle) - rotation @ middle)

    def outer(self, transform: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self.from_target) @ transform @ self.from_source

    @property
    def _is_unchanged(self) -> bool:
        return bool((np.array([self.from_source, self.from_target]) == np.eye(4)).all())

    def rescaled(self, factor: float) -> Converted:
        growth = np.diag([factor, factor, factor, 1])
        source = self.source.scaled(np.full(3, factor))
        return self._replace(source=source, from_source=growth @ self.from_source)

    def restored(self, result: Result) -> Result:
        """So that it applies to the files as they are."""
        if self._is_unchanged:
            return result
        backs = map(np.linalg.inv, (self.from_source, self.from_target))
        ends = map(transform_points, backs, result.matches.transpose(1, 0, 2), strict=True)
        return replace(
            result,
            transform=self.outer(result.transform),
            alternatives=tuple(Alternative(self.outer(t), p) for t, p in result.alternatives),
            matches=np.stack(list(ends), axis=1),
            scale=float(self.from_source[0, 0]),
        )


def unit_factors(scans: Sequence[Contents | None]) -> np.ndarray:
    """(N, 3): what takes each scan's axes to the unit of x and y of the first that states one.

    A file that states none is taken to have that unit.
    """
    stated = [scan.metres if scan else (None, None) for scan in scans]
    if not (unit := next((plan for plan, _ in stated if plan), None)):
        return np.ones((len(scans), 3))
    metres = [[plan or unit, plan or unit, height or plan or unit] for plan, height in stated]
    factors = np.array(metres) / unit
    return np.where(np.isclose(factors, 1, 1e-9, 0), 1, factors)


def _in_one_unit(source: Scan, target: Scan, cells: int) -> Converted:
    def converted(scan: Scan, factors: np.ndarray) -> tuple[Scan, np.ndarray]:
        if scan.contents is not None and (factors != 1).any():
            contents = scan.contents.scaled(factors)
            scan = survey(contents.points, cells, contents)
        return scan, np.diag(np.r_[factors, 1])

    other, own = unit_factors([target.contents, source.contents])
    (source, first), (target, second) = converted(source, own), converted(target, other)
    return Converted(source, target, first, second)


def _is_flat(scan: Scan) -> bool:
    limit = _FLAT * scan.voxel
    return all(np.ptp(points[:, 2]) <= limit for points in (scan.points[:64], scan.points))


def _curve_sizes(scan: Scan) -> tuple[float, float] | None:
    """The voxel sizes of a flat scan, or None if its points fill an area."""
    sizes = voxel_for_cells(scan.points, *middle_and_reach(scan.points), _CURVE_CELLS)
    coarse, fine = (len(voxel_means(scan.points, scan.middle, k * sizes[0])[0]) for k in (2, 1))
    return sizes if fine < _AREA * coarse else None


def _walls(scan: Scan, voxel: float, sizes: tuple[float, float]) -> Scan:
    plan = (
        voxel_means(scan.points, scan.middle, voxel / 4)[0][:, :2] * (voxel / 4) + scan.middle[:2]
    )
    points = np.c_[np.tile(plan, (len(_WALL), 1)), np.repeat(_WALL * voxel, len(plan))]
    return Scan(points, np.r_[scan.middle[:2], 0], *sizes)


def convert(source: Scan, target: Scan, cells: int, motion: Motion) -> Converted:
    found = _in_one_unit(source, target, cells)
    scans = found.source, found.target
    if not all(map(_is_flat, scans)):
        return found
    heights = [scan.middle[2] for scan in scans]
    flat: Motion = "planar shift" if motion == "shift" else "planar"
    own, other = map(_curve_sizes, scans)
    if own is None or other is None:
        return found._replace(motion=flat) if heights[0] == heights[1] else found
    voxel = shared_voxel([own, other])
    # Scans of unknown scale have no size in common.
    voxels = (own[0], other[0]) if motion == "similarity" else (voxel, voxel)
    if motion == "planar":  # It allows no shift from one's height to the other's.
        heights[0] = heights[1]
    lowered = [rigid(np.eye(3), np.array([0, 0, -height])) for height in heights]
    return Converted(
        _walls(scans[0], voxels[0], own),
        _walls(scans[1], voxels[1], other),
        lowered[0] @ found.from_source,
        lowered[1] @ found.from_target,
        flat,
    )
