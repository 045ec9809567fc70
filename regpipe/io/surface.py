"""Points on a mesh's surface, so that a coarse model can be compared with a scan."""

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Lists

MIN_SAMPLES, MAX_SAMPLES = 100_000, 1_000_000


def check_faces(faces: Lists, vertex_count: int) -> None:
    if faces.values.size and not 0 <= faces.values.min() <= faces.values.max() < vertex_count:
        raise InputError(f"is cut off or damaged: a face uses a vertex beyond its {vertex_count:,}")


def triangles(points: np.ndarray, faces: Lists) -> np.ndarray:
    """(T, 3) vertex indices that cover the faces, concave ones too."""
    counts, corners = faces.counts.astype(np.intp), faces.values.astype(np.intp)
    if (counts == 3).all():
        return corners.reshape(-1, 3)
    starts, fan_sizes = np.cumsum(counts) - counts, np.maximum(counts - 2, 0)
    owner = np.repeat(np.arange(len(counts)), fan_sizes)
    rank = np.arange(len(owner)) - (np.cumsum(fan_sizes) - fan_sizes)[owner]
    fans = corners[starts[owner, None] + np.stack([0 * rank, rank + 1, rank + 2], axis=1)]

    # A fan covers its polygon unless one of its triangles faces the other way.
    areas = _area_vectors(points, fans)
    normals = np.stack([np.bincount(owner, column, len(counts)) for column in areas.T], axis=1)
    concave = np.unique(owner[np.einsum("ij,ij->i", areas, normals[owner]) < 0])
    pieces = [fans[~np.isin(owner, concave)]]
    for face in concave:
        ring = corners[starts[face] : starts[face] + counts[face]]
        pieces.append(ring[_clip_ears(points[ring] - points[ring[0]], normals[face])])
    return np.concatenate(pieces)


def _clip_ears(ring: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    flat = np.delete(ring, np.abs(normal).argmax(), axis=1)
    ends = np.array([len(ring)], np.uint32)
    ears = triangulate_float64(np.ascontiguousarray(flat), ends).reshape(-1, 3)
    return ears if _area_vectors(ring, ears).sum(axis=0) @ normal > 0 else ears[:, ::-1]


def _area_vectors(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    first, second, third = (points.take(column, axis=0) for column in corners.T)
    return np.cross(second - first, third - first)


def sample_surface(
    points: np.ndarray, faces: Lists, values: np.ndarray | None = None
) -> np.ndarray:
    """Points spread evenly by area, the same ones every time; or the vertices' `values` there.

    The vertices are returned if the faces have no area, or leave most vertices unused.
    """
    corners, values = triangles(points, faces), points if values is None else values
    is_used = np.zeros(len(points), bool)
    is_used[corners] = True
    parts = np.array_split(corners, len(corners) // 2**16 + 1)  # bounds the memory
    with np.errstate(invalid="ignore"):
        areas = np.concatenate([np.linalg.norm(_area_vectors(points, p), axis=1) for p in parts])
    cumulative = np.cumsum(np.nan_to_num(areas, posinf=0))
    if not len(corners) or is_used.mean() < 0.5 or not cumulative[-1] > 0:
        return values

    count = int(np.clip(len(points), MIN_SAMPLES, MAX_SAMPLES))
    chosen = np.searchsorted(cumulative, (np.arange(count) + 0.5) * (cumulative[-1] / count))
    first, second, third = (values.take(column, axis=0) for column in corners[chosen].T)
    along, across = np.random.default_rng(0).random((2, count, 1))
    return first + np.sqrt(along) * (second - first + across * (third - second))
