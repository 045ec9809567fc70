"""Which side of a mesh is outside, and where the mesh ends."""

from typing import NamedTuple

import numpy as np

_LEAK = 1e-3  # of the area, and of the volume, by which a closed mesh may miss being so
EDGES, CORNERS = 1, 4  # the first of each among a triangle's parts; part 0 is its face


class Sides(NamedTuple):
    """A triangle has seven parts: its face, the edges from each corner on, and the corners."""

    triangles: np.ndarray  # (T, 3, 3), anticlockwise from outside
    parts: np.ndarray  # (T, 7) rows of the two below; neighbours share theirs
    normals: np.ndarray  # (P, 3) angle-weighted pseudonormals; a face's has unit length
    is_rim: np.ndarray  # (P,)
    owners: np.ndarray  # the triangles that have each part, part by part
    starts: np.ndarray  # (P + 1,): each part's first place in `owners`


def area_vectors(triangles: np.ndarray) -> np.ndarray:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def _welded(triangles: np.ndarray) -> np.ndarray:
    """(T, 3) numbers that equal corners share, since an STL repeats them."""
    corners = triangles.reshape(-1, 3)
    order, numbers = np.lexsort(corners.T), np.zeros(len(corners), np.int64)
    numbers[order[1:]] = np.cumsum(np.diff(corners[order], axis=0).any(axis=1))
    return numbers.reshape(-1, 3)


def _edges(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(T, 3) numbers of the edges, and how many triangles have each."""
    following = np.roll(corners, -1, axis=1)
    keys = np.minimum(corners, following) * corners.size + np.maximum(corners, following)
    _, numbers, uses = np.unique(keys, return_inverse=True, return_counts=True)
    return numbers.reshape(-1, 3), uses


def _against_the_grain(corners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """(T,): the triangles that are wound unlike the greater area of their piece of surface."""
    (edges, uses), count = _edges(corners), len(corners)
    order = np.argsort(edges, axis=None)
    first, second = order[uses[edges.ravel()[order]] == 2].reshape(-1, 2).T
    clashes = corners.ravel()[first] == corners.ravel()[second]
    if not clashes.any():
        return np.zeros(count, bool)
    from scipy.sparse import coo_array, csgraph

    # Each triangle is a node as it is, and another turned over. Windings that agree are linked.
    starts = np.r_[first // 3, first // 3 + count]
    ends = np.r_[second // 3 + count * clashes, second // 3 + count * ~clashes]
    graph = coo_array((np.ones(len(starts)), (starts, ends)), shape=(2 * count, 2 * count))
    pieces, labels = csgraph.connected_components(graph, directed=False)
    rank = np.bincount(labels[:count], areas, pieces).argsort().argsort()
    return rank[labels[:count]] < rank[labels[count:]]


def _enclosed_volume(triangles: np.ndarray) -> float:
    """Negative if the faces point inwards, and 0 if they leave an opening.

    By the divergence theorem a closed surface gives one volume along every axis. Unlike a count
    of edges, this holds for a CAD export whose faces meet without sharing their corners.
    """
    areas, centres = area_vectors(triangles), triangles.mean(axis=1)
    volumes = (centres - centres.mean(axis=0)).T @ areas
    volume = float(np.trace(volumes)) / 3
    cancels = np.linalg.norm(areas.sum(axis=0)) < _LEAK * np.linalg.norm(areas, axis=1).sum()
    agrees = np.abs(volumes - volume * np.eye(3)).max() < _LEAK * abs(volume)
    return volume if cancels and agrees else 0.0


def _turned_over(values: np.ndarray, which: np.ndarray) -> np.ndarray:
    turned = values.copy()
    turned[which] = values[which, ::-1]
    return turned


def find_sides(triangles: np.ndarray) -> Sides:
    """Of triangles that all have an area. An open mesh's outside is the side that it faces."""
    corners, areas = _welded(triangles), np.linalg.norm(area_vectors(triangles), axis=1)
    wrong = _against_the_grain(corners, areas)
    volume = _enclosed_volume(_turned_over(triangles, wrong))
    triangles, corners = (_turned_over(v, wrong ^ (volume < 0)) for v in (triangles, corners))

    (edges, uses), count = _edges(corners), len(triangles)
    parts = np.c_[np.arange(count), count + edges, count + len(uses) + corners]
    steps = np.roll(triangles, -1, axis=1) - triangles
    angles = np.arctan2(2 * areas[:, None], -np.sum(steps * np.roll(steps, 1, axis=1), axis=2))
    weights = np.c_[np.ones((count, CORNERS)), angles] / areas[:, None]
    sums = [
        np.bincount(parts.ravel(), (weights * column[:, None]).ravel())
        for column in area_vectors(triangles).T
    ]
    is_rim, is_lone = np.zeros(len(sums[0]), bool), (uses[edges] == 1) & (volume == 0)
    is_rim[parts[:, EDGES:][np.c_[is_lone, is_lone | np.roll(is_lone, 1, axis=1)]]] = True
    owners = np.argsort(parts, axis=None) // parts.shape[1]
    starts = np.r_[0, np.cumsum(np.bincount(parts.ravel()))]
    return Sides(triangles, parts, np.column_stack(sums), is_rim, owners, starts)
