"""How exact the returned pose is, and how closely the scans' real points agree under it."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.adjustment import MEDIAN_DEVIATIONS
from regpipe.geometry.gaps import plane_distances
from regpipe.geometry.grid import nearest
from regpipe.geometry.motions import adjoint, expected_error, small_motion
from regpipe.geometry.transforms import invert, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline import fine
from regpipe.pipeline.downsample import DETAIL_SCALE
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.view import View

_SAMPLE = 1000  # real points
_RADIUS = 0.5  # voxels, of a local plane at first
_TYPICAL = 0.66  # quantile of the thickness: ground that is seen at a glancing angle is thinner
_EDGE = 2.0  # typical thicknesses: a local plane that is thicker spans an edge
_THINNEST = 0.002  # voxels
_STRAY = 4.0  # standard deviations beyond which a point is on something else


class Precision(NamedTuple):
    """In the scans' units, for the caller's source and target. NaN where nothing overlaps."""

    rmse: float = np.nan
    uncertainty: float = np.nan
    information: np.ndarray = np.zeros((6, 6))
    changed: float = 0.0


def real_rmse(source: View, target: View, pose: np.ndarray) -> float:
    """In voxels. A mesh is the reference, whichever scan it is."""
    if source.is_mesh and not target.is_mesh:
        return real_rmse(target, source, invert(pose))
    ratio = max(len(source.surface.points) // len(target.surface.points), 1)
    points = transform_points(pose, source.real_points(ratio * _SAMPLE))
    points = points[nearest(target.surface.grid, points, 1.0) >= 0]
    if target.is_mesh:
        distances = np.linalg.norm(target.to_mesh(points)[0], axis=1)
        thickness = np.zeros(len(points))
    else:
        found = plane_distances(
            target.cloud.weighted, DETAIL_SCALE * points, DETAIL_SCALE * _RADIUS
        )
        distances, thickness = np.array(found)[:, ~np.isnan(found[0])] / DETAIL_SCALE
    if not len(distances):
        return np.nan
    is_flat = thickness < _EDGE * np.quantile(thickness, _TYPICAL) + _THINNEST
    distances, thickness = distances[is_flat], thickness[is_flat]
    deviations = np.hypot(np.median(distances) / MEDIAN_DEVIATIONS, thickness)
    return float(np.sqrt(np.mean(distances[distances <= _STRAY * deviations] ** 2)))


def precision(pair: Pair, pose: np.ndarray) -> Precision:
    if not (found := fine.fit(*pair.views, pose)):
        return Precision()
    # A pose that is not the best fit, such as a custom refiner's, is off by that as well.
    off = small_motion(invert(found.pose) @ pose)
    covariance = found.covariance + np.outer(off, off)
    source, target = pair.views[::-1] if pair.is_turned else pair.views
    if pair.is_turned:  # The motion is then one of the caller's target, in its own frame.
        pose = invert(pose)
    else:
        covariance = adjoint(pose) @ covariance @ adjoint(pose).T
    assert target.frame is not None
    moved = transform_points(
        pose, source.surface.points[scattered(len(source.surface.points), 256)]
    )
    to_working = adjoint(np.linalg.inv(target.frame.matrix))
    return Precision(
        rmse=real_rmse(source, target, pose) * pair.voxel,
        uncertainty=expected_error(covariance, moved) * pair.voxel,
        information=to_working.T @ np.linalg.inv(covariance) @ to_working,
        changed=found.changed,
    )
