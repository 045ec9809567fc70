"""The fields that have to change when their points move."""

import numpy as np

from regpipe.geometry.transforms import nearest_rotation, transform_points
from regpipe.io import fields as named
from regpipe.io import splats, stretch
from regpipe.io.cloud import Fields
from regpipe.io.precision import single_error

_VECTORS = (
    named.NORMALS,
    named.BEAMS,
    *(
        tuple(prefix + axis for axis in named.AXES)
        for prefix in ("principal_curvature_", "gradient_", "v", "velocity_", "tangent_")
    ),
)
_NORMALS_OR_INDICES = ("i", "j", "k")  # metrology's name for a normal, and a voxel's place
_NORMALS = named.NORMALS, _NORMALS_OR_INDICES, tuple(f"gradient_{axis}" for axis in named.AXES)
_LENGTHS = ("radius", "range")  # of a surfel, and from the scanner
_VIEWPOINTS = ("vp_x", "vp_y", "vp_z")
_UNIT_ERROR, _UNIT_SHARE = 0.02, 0.9  # what share of vectors must be how near to a length of 1
_VIEWPOINT_ERROR = 1e-3  # beyond it, viewpoints become doubles


def turned(vectors: np.ndarray, matrix: np.ndarray, is_normal: bool) -> np.ndarray:
    """(3, N) directions of the same lengths. A normal stays across its stretched surface."""
    linear = matrix[:3, :3]
    if stretch.is_uniform(matrix):
        return nearest_rotation(linear).astype(vectors.dtype) @ vectors
    moved = (np.linalg.inv(linear).T if is_normal else linear) @ vectors
    before, after = np.linalg.norm(vectors, axis=0), np.linalg.norm(moved, axis=0)
    return (moved * before / np.where(after > 0, after, 1)).astype(vectors.dtype)


def moved_fields(fields: Fields, matrix: np.ndarray) -> Fields:
    """The fields of points that a (4, 4) matrix moves. Directions turn, and keep their length."""
    if not fields:
        return fields
    fields = dict(fields)
    for group in (*_VECTORS, _NORMALS_OR_INDICES, _VIEWPOINTS):
        names = named.find(fields, *group)
        if not names or any(fields[n].dtype.kind not in "iuf" or fields[n].ndim > 1 for n in names):
            continue
        vectors = np.stack([fields[name] for name in names])
        dtype = np.result_type(vectors, np.float32)
        if group == _VIEWPOINTS:
            places = transform_points(matrix, vectors.T)
            is_coarse = single_error(np.nan_to_num(places)) > _VIEWPOINT_ERROR
            fields |= zip(names, places.T.astype(float if is_coarse else dtype), strict=True)
        elif group != _NORMALS_OR_INDICES or _are_unit(vectors):
            is_normal = group in _NORMALS
            fields |= zip(names, turned(vectors.astype(dtype), matrix, is_normal), strict=True)
    if not stretch.is_rigid(matrix):
        lengths = (name for wanted in _LENGTHS for name in named.find(fields, wanted))
        scale = stretch.mean_scale(matrix)
        fields |= {name: fields[name] * scale for name in lengths if fields[name].dtype.kind == "f"}
    if splats.are_splats(fields):
        fields |= splats.moved(fields, matrix)
    return fields


def _are_unit(vectors: np.ndarray) -> bool:
    lengths = np.linalg.norm(vectors, axis=0)
    known = lengths[lengths > 0]
    return bool(len(known) and (np.abs(known - 1) < _UNIT_ERROR).mean() >= _UNIT_SHARE)
