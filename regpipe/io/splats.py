"""Gaussian splats, as 3D Gaussian Splatting stores them in a PLY."""

import math

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.transforms import nearest_rotation
from regpipe.io import stretch
from regpipe.io.cloud import Fields

_QUATERNION = [f"rot_{index}" for index in range(4)]  # w first
_FITTED_DIRECTIONS = 200


def are_splats(fields: Fields) -> bool:
    return all(name in fields for name in (*_QUATERNION, "scale_0", "opacity"))


def _stretched(fields: Fields, linear: np.ndarray, sizes: list[str]) -> Fields:
    """Each ellipsoid's new axes and log-sizes, under a map that is no similarity."""
    from scipy.spatial.transform import Rotation

    quaternions = np.column_stack([fields[name] for name in _QUATERNION])
    axes = Rotation.from_quat(np.roll(quaternions, -1, axis=1)).as_matrix()[..., : len(sizes)]
    lengths = np.exp(np.column_stack([fields[name] for name in sizes]), dtype=float)
    axes, lengths, _ = np.linalg.svd(linear @ axes * lengths[:, None])
    axes[..., 2] *= np.linalg.det(axes)[:, None]
    turns = np.roll(Rotation.from_matrix(axes).as_quat(), 1, axis=1)
    return dict(zip([*_QUATERNION, *sizes], [*turns.T, *np.log(lengths).T], strict=True))


def _turned(fields: Fields, rotation: np.ndarray, scale: float, sizes: list[str]) -> Fields:
    from scipy.spatial.transform import Rotation

    x, y, z, w = Rotation.from_matrix(rotation).as_quat()
    product = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
    changed = dict(zip(_QUATERNION, product @ [fields[n] for n in _QUATERNION], strict=True))
    return changed | {name: fields[name] + np.log(scale) for name in sizes}


def moved(fields: Fields, matrix: np.ndarray) -> Fields:
    """The rotations, log-sizes and view-dependent colours after a (4, 4) matrix."""
    rotation = nearest_rotation(matrix[:3, :3])
    sizes: list[str] = [name for name in ("scale_0", "scale_1", "scale_2") if name in fields]
    if stretch.is_uniform(matrix):
        changed = _turned(fields, rotation, stretch.mean_scale(matrix), sizes)
    else:
        changed = _stretched(fields, matrix[:3, :3], sizes)

    count = sum(name.startswith("f_rest_") for name in fields)
    degree = math.isqrt(count // 3 + 1) - 1
    names = [f"f_rest_{index}" for index in range(3 * ((degree + 1) ** 2 - 1))]
    if len(names) != count or any(name not in fields for name in names):
        raise InputError(f"its splats have {count} f_rest fields, which is no degree of harmonics")
    if count:
        channels = np.array([fields[name] for name in names]).reshape(3, count // 3, -1)
        mixed = _harmonics_rotation(rotation, degree) @ channels
        changed |= zip(names, mixed.reshape(count, -1), strict=True)
    return {name: v.astype(np.result_type(fields[name], "f4")) for name, v in changed.items()}


def _harmonics_rotation(rotation: np.ndarray, degree: int) -> np.ndarray:
    """Maps coefficients to those that give the same colours in the turned directions."""
    directions = np.random.default_rng(0).normal(size=(_FITTED_DIRECTIONS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = _harmonics(directions, degree), _harmonics(directions @ rotation.T, degree)
    return np.linalg.lstsq(after, before, rcond=None)[0]


def _harmonics(directions: np.ndarray, degree: int) -> np.ndarray:
    """The real spherical harmonics from degree 1 on, with the Condon-Shortley phase."""
    from scipy.special import lpmv

    azimuth, columns = np.arctan2(directions[:, 1], directions[:, 0]), []
    for band in range(1, degree + 1):
        for order in range(-band, band + 1):
            m = abs(order)
            weight = (2 if m else 1) * math.factorial(band - m) / math.factorial(band + m)
            around = np.sin(m * azimuth) if order < 0 else np.cos(m * azimuth)
            norm = math.sqrt(weight * (2 * band + 1) / (4 * math.pi))
            columns.append(norm * lpmv(m, band, directions[:, 2]) * around)
    return np.stack(columns, axis=1)
