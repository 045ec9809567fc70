"""The last refinement, on the scans' real points or a mesh's triangles, and its precision."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.adjustment import adjust, stable_part
from regpipe.geometry.contact import contact, dot
from regpipe.geometry.gaps import Gaps, cloud_gaps
from regpipe.geometry.grid import nearest
from regpipe.geometry.motions import expected_error, screw
from regpipe.geometry.surface import telling
from regpipe.geometry.transforms import rigid, rms_distance, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DETAIL_SCALE
from regpipe.pipeline.view import View

_RADIUS = 0.7  # voxels: such balls, one a cell, take in all points
_POINTS_IN_A_BALL = 7  # of the denser scan, at least
_OPPOSED = 0.7  # the share of the overlap seen from opposite sides that means a wrong viewpoint
_FEWEST = 12  # places
_SLACK = 0.3  # voxels that the pose may be off at first
_SAME = 1e-6  # voxels
_STEPS = 7  # of an adjustment
_PASSES = 12
_FEW, _GROWTH, _MOST = 1200, 5, 30_000  # places
_NOISE_SHARE = 2.5  # the ratio of variances from which patches err together, and more is no help


class Fine(NamedTuple):
    pose: np.ndarray
    covariance: np.ndarray  # (6, 6) of a motion before the pose: in the source's working frame
    changed: float
    is_complete: bool = True  # whether more places could not help


def _mesh_gaps(cloud: View, solid: View, pose: np.ndarray, count: int) -> Gaps:
    """From real points of `cloud`, in its working frame, to the triangles of `solid`."""
    points = cloud.real_points(
        count * max(len(cloud.surface.points) // len(solid.surface.points), 1)
    )
    points = points[nearest(solid.surface.grid, transform_points(pose, points), 2.5) >= 0]
    points = points[scattered(len(points), count)]
    steps, normals = solid.to_mesh(transform_points(pose, points))
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    # Past an edge, the way to the mesh is no face's normal.
    normals = np.where(lengths > 1e-3, steps / lengths.clip(1e-3), normals)
    return Gaps(points, normals @ pose[:3, :3], dot(steps, normals), np.zeros(len(points)))


def _shared(source: View, target: View, pose: np.ndarray, count: int) -> np.ndarray:
    """The source's cells that are near the target, and seen from the same side.

    Of too many, those with common normals go first, since the rest hold the pose.
    """
    points, normals = source.surface.points, source.surface.normals
    met = contact(target.surface.grid, target.surface.normals, transform_points(pose, points), 2.0)
    near = np.flatnonzero(met.near)
    eyes = source.depths.viewpoint, transform_points(np.linalg.inv(pose), target.depths.viewpoint)
    own, other = (dot(eye - points[near], normals[near]) for eye in eyes)
    # ICP would pull the two faces of a board together. A few stay, in case a viewpoint is wrong.
    if np.sum(opposed := own * other < 0) < _OPPOSED * len(near):
        near = near[~opposed | (np.arange(len(near)) % 16 == 0)]
    return near[telling(normals[near], count)] if len(near) > count else near


def _cloud_gaps(source: View, target: View, pose: np.ndarray, cells: np.ndarray) -> Gaps:
    density = max(len(v.cloud.detail) / len(v.surface.points) for v in (source, target))
    radius = max(_RADIUS, np.sqrt(_POINTS_IN_A_BALL / (np.pi * density)))
    found = cloud_gaps(
        source.cloud.weighted,
        target.cloud.weighted,
        rigid(pose[:3, :3], DETAIL_SCALE * pose[:3, 3]),
        DETAIL_SCALE * source.surface.points[cells],
        source.surface.normals[cells],
        DETAIL_SCALE * radius,
    )
    scale = 1 / DETAIL_SCALE
    return Gaps(found.points * scale, found.normals, found.gaps * scale, found.variances * scale**2)


def gaps(source: View, target: View, pose: np.ndarray, count: int) -> Gaps:
    """At up to `count` places, in the source's working frame."""
    if target.is_mesh:
        return _mesh_gaps(source, target, pose, count)
    if not source.is_mesh:
        return _cloud_gaps(source, target, pose, _shared(source, target, pose, count))
    back = np.linalg.inv(pose)
    found = _mesh_gaps(target, source, back, count)
    points, normals = transform_points(back, found.points), found.normals @ back[:3, :3].T
    return Gaps(points, normals, -found.gaps, found.variances)


def fit(source: View, target: View, pose: np.ndarray) -> Fine | None:
    """None where the scans hardly meet. A pose that this has just given is not fitted again."""
    points = source.surface.points[:8]
    for answer, known in source.fits:
        if (known.is_complete or source.is_hurried) and rms_distance(answer, pose, points) < _SAME:
            return known
    if found := settle(source, target, pose, source.free):
        source.fits.append((found.pose, found))
    return found


def _moved(pose: np.ndarray, motion: np.ndarray) -> np.ndarray:
    growth = 1 + motion[6:].sum()
    return pose @ screw(np.zeros(3), motion[:6]) @ np.diag([growth, growth, growth, 1])


def settle(source: View, target: View, pose: np.ndarray, free: np.ndarray) -> Fine | None:
    """A few places until the pose stands still, and then more for as long as that can help.

    A seventh entry of `free` lets the scale change.
    """
    count, slack, found, stable = _FEW, _SLACK, None, None
    sample = source.surface.points[scattered(len(source.surface.points), 64)]
    for _ in range(_PASSES):
        every = gaps(source, target, pose, count)
        measured = stable.of(every) if stable else every
        if len(measured.gaps) < _FEWEST:
            break
        step = adjust(measured, slack, _STEPS, free)
        before, pose = pose, _moved(pose, step.motion)
        changed = 1 - (1 - step.changed) * len(measured.gaps) / len(every.gaps)
        moved, found = rms_distance(before, pose, sample), Fine(pose, step.covariance, changed)
        slack = min(slack, 3 * moved)
        if moved > 3 * expected_error(step.covariance[:6, :6], sample):
            continue
        is_correlated = step.correlation > _NOISE_SHARE
        if is_correlated and not stable and (stable := stable_part(measured, free)):
            pose, slack = _moved(before, stable.motion), 0.0
        elif is_correlated or len(every.gaps) < count / 2 or count >= _MOST:
            break
        elif source.is_hurried:
            return found._replace(is_complete=False)
        else:
            count *= _GROWTH
    return found
