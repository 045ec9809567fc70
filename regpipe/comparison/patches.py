"""A cloud's surface as small planar patches, each sized to the density around it."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.jit import kernel
from regpipe.geometry.normals import weakest_direction
from regpipe.geometry.tree import Tree, build_tree, neighbours
from regpipe.geometry.voxels import scattered

_MOST = 400_000  # patches; in a larger cloud each takes in more points
_FEWEST_POINTS = 16  # of a patch
_COVER = 2  # patches that each point is in, at least
_OVERLAP = 8  # patches whose area one's radius spans, at least, so that they leave no gaps
_GROWTH, _GROWTHS = 3, 2  # of a patch's points, and how often
_NOISY = 0.08  # the share of the variance along the normal, at which noise hides the plane
_LINE = 0.9  # the share along one direction, at which points hold no plane
_SUSPECT, _LOPSIDED = 0.3, 0.4  # RMS radii from a point to its patch's mean; 0.6 on a straight rim
_CREASE = 2.0  # typical thicknesses: a patch that is thicker spans an edge
_SAMPLE, _BATCH = 1000, 2**14  # patches


class Patches(NamedTuple):
    tree: Tree  # of the points that they lie around; the rest has a row for each
    normals: np.ndarray  # (N, 3)
    heights: np.ndarray  # of the plane above the point
    radii: np.ndarray
    is_rim: np.ndarray  # the surface ends here, or no plane fits: a mere line, or foliage


_FIT = np.dtype(
    [("normal", float, 3)]
    + [(name, float) for name in ("height", "radius", "thickness", "flat", "along", "lopsided")]
)


@kernel
def _fit_planes(
    points: np.ndarray, centres: np.ndarray, rows: np.ndarray, fits: np.ndarray
) -> None:
    """Write a row of `_FIT`'s numbers for each centre."""
    share = 1 / rows.shape[1]
    for i in range(len(centres)):
        x = y = z = xx = xy = xz = yy = yz = zz = dx = dy = dz = 0.0
        for n in range(rows.shape[1]):
            j = rows[i, n]
            dx, dy = points[j, 0] - centres[i, 0], points[j, 1] - centres[i, 1]
            dz = points[j, 2] - centres[i, 2]
            x, y, z = x + share * dx, y + share * dy, z + share * dz
            xx, xy, xz = xx + share * dx * dx, xy + share * dx * dy, xz + share * dx * dz
            yy, yz, zz = yy + share * dy * dy, yz + share * dy * dz, zz + share * dz * dz
        square = xx + yy + zz + 1e-300
        unit = 1 / square  # `weakest_direction` expects lengths near 1
        a, b, c, flat, along = weakest_direction(
            (xx - x * x) * unit,
            (xy - x * y) * unit,
            (xz - x * z) * unit,
            (yy - y * y) * unit,
            (yz - y * z) * unit,
            (zz - z * z) * unit,
        )
        height, offset = a * x + b * y + c * z, x * x + y * y + z * z
        fits[i, 0], fits[i, 1], fits[i, 2], fits[i, 3] = a, b, c, height
        fits[i, 4] = (dx * dx + dy * dy + dz * dz) ** 0.5
        fits[i, 5], fits[i, 6], fits[i, 7] = (flat * max(square - offset, 0.0)) ** 0.5, flat, along
        fits[i, 8] = (max(offset - height * height, 0.0) * unit) ** 0.5


def _fit(cloud: Tree, centres: np.ndarray, count: int) -> np.ndarray:
    fits = np.empty((len(centres), _FIT.itemsize // 8))
    for start in range(0, len(centres), _BATCH):
        some, rows = centres[start : start + _BATCH], fits[start : start + _BATCH]
        _fit_planes(cloud.points, some, neighbours(cloud, some, count), rows)
    return fits.view(_FIT)[:, 0]


def _points_for_a_plane(cloud: Tree, count: int) -> int:
    """More than `count` where the noise is as large as the spacing."""
    sample = cloud.points[scattered(len(cloud.points), _SAMPLE)]
    for more in (count * _GROWTH**growth for growth in range(_GROWTHS + 1)):
        if np.median(_fit(cloud, sample, more)["flat"]) < _NOISY:
            return more
    return count


def _sharpen(tree: Tree, fits: np.ndarray, thickest: float) -> None:
    """Give a patch that spans an edge the plane of a neighbour that lies on one face."""
    creased, given = np.flatnonzero(fits["thickness"] > thickest), fits.copy()
    for rows in np.array_split(creased, len(creased) // _BATCH + 1):
        near = neighbours(tree, tree.points[rows], _GROWTH * _FEWEST_POINTS)
        steps, normals = tree.points[near] - tree.points[rows, None], given["normal"][near]
        heights = np.einsum("nki,nki->nk", steps, normals) + given["height"][near]
        misfits = np.hypot(given["thickness"][near], heights / _CREASE)
        misfits[given["along"][near] > _LINE] = np.inf
        best = np.arange(len(rows)), misfits.argmin(axis=1)
        fits["normal"][rows], fits["height"][rows] = normals[best], heights[best]
        fits["thickness"][rows] = misfits[best]


def find_patches(points: np.ndarray) -> Patches:
    cloud, stride = build_tree(points), -(-len(points) // _MOST)
    tree = cloud if stride == 1 else build_tree(cloud.points[::stride])
    count = _points_for_a_plane(cloud, max(_FEWEST_POINTS, _COVER * stride))
    fits = _fit(cloud, tree.points, count)
    for growth in range(1, _GROWTHS + 1):  # from one ring of a LiDAR to the next
        lines = np.flatnonzero(fits["along"] > _LINE)
        fits[lines] = _fit(cloud, tree.points[lines], count * _GROWTH**growth)
    # A few points can lie to one side by chance, so more of them confirm a rim.
    is_rim = fits["lopsided"] > _SUSPECT
    is_rim[is_rim] = _fit(cloud, tree.points[is_rim], _GROWTH * count)["lopsided"] > _LOPSIDED
    thickest = _CREASE * float(np.median(fits["thickness"]))
    is_line = fits["along"] > _LINE
    _sharpen(tree, fits, thickest)
    is_rough = (fits["thickness"] > thickest) & (fits["flat"] > _NOISY)
    normals, heights = fits["normal"].copy(), fits["height"].copy()
    radii = fits["radius"] * max(_OVERLAP * stride / count, 1) ** 0.5
    return Patches(tree, normals, heights, radii, is_rim | is_line | is_rough)
