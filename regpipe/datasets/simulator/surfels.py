"""Points with outward normals, spread evenly over all sides of a shape, as a mesh is sampled."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regpipe.datasets.simulator.solids import (
    BOX,
    CYLINDER,
    ROUNDED_BOX,
    Solid,
    build_scene,
)
from regpipe.geometry.jit import kernel
from regpipe.geometry.transforms import transform_points

_PROBE = 1e-4  # Spacings. How far off a face its two sides are tested.


class Surfels(NamedTuple):
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3), outward

    def moved(self, pose: np.ndarray) -> Surfels:
        return Surfels(transform_points(pose, self.points), self.normals @ pose[:3, :3].T)


# Draws new surfels, about one in each square of the given spacing.
Shape = Callable[[float, np.random.Generator], Surfels]


class Step(NamedTuple):
    """A box, rounded box or round cylinder, added to the steps before it or cut out of them."""

    solid: Solid
    cut: bool = False


def joined(pieces: Sequence[Surfels]) -> Surfels:
    points, normals = zip(*pieces, strict=True)
    return Surfels(np.concatenate(points), np.concatenate(normals))


def carved(steps: Sequence[Step]) -> Shape:
    """The shape that the steps leave. Bumps are ignored."""
    scene = build_scene([step.solid for step in steps])
    if not np.isin(scene.shapes, (BOX, ROUNDED_BOX, CYLINDER)).all():
        raise ValueError("Only boxes, rounded boxes and cylinders can be carved.")
    cuts = np.array([step.cut for step in steps])
    radii = np.minimum(scene.styles[:, 0], scene.halves.min(axis=1)) * (scene.shapes == ROUNDED_BOX)
    tapers = np.where(scene.shapes == CYLINDER, scene.styles[:, 1], -1.0)
    table = np.column_stack([scene.centres, scene.halves, radii, tapers, cuts])

    def sample(spacing: float, rng: np.random.Generator) -> Surfels:
        pieces = []
        for s, half in enumerate(scene.halves):
            if scene.shapes[s] == CYLINDER:
                points, normals = _on_cylinder(half, tapers[s], spacing, rng)
            else:
                points, normals = _on_box(half, radii[s], spacing, rng)
            points = points @ scene.rotations[s].T + scene.centres[s]
            normals = normals @ scene.rotations[s].T
            kept = _exposed(points, _PROBE * spacing * normals, s, table, scene.rotations)
            pieces.append(Surfels(points[kept], normals[kept] * (-1 if cuts[s] else 1)))
        return joined(pieces)

    return sample


def _on_box(half: np.ndarray, radius: float, spacing: float, rng: np.random.Generator) -> Surfels:
    counts = rng.poisson(np.tile(4 * half.prod() / half, 2) / spacing**2)
    normals = np.repeat(np.vstack([np.eye(3), -np.eye(3)]), counts, axis=0)
    points = np.where(normals == 0, rng.uniform(-1, 1, normals.shape), normals) * half
    if radius > 0:
        core = np.clip(points, radius - half, half - radius)
        normals = (points - core) / np.linalg.norm(points - core, axis=1, keepdims=True)
        points = core + radius * normals
    return Surfels(points, normals)


def _on_cylinder(
    half: np.ndarray, taper: float, spacing: float, rng: np.random.Generator
) -> Surfels:
    base, top, height = half[0], half[0] * (1 - taper), 2 * half[2]
    slant = math.hypot(height, base - top)
    areas = np.pi * np.array([base**2, top**2, (base + top) * slant])
    face = np.repeat(np.arange(3), rng.poisson(areas / spacing**2))
    share, angle = rng.random(len(face)), rng.uniform(0, 2 * np.pi, len(face))
    # On each face, area grows with the square of the radius.
    inner, outer = np.array([0, 0, top])[face], np.array([base, top, base])[face]
    radius = np.sqrt(inner**2 + share * (outer**2 - inner**2))
    rise = (base - radius) / (base - top) if taper else share
    z = (np.where(face == 2, rise, face) - 0.5) * height
    out, up = np.array([[0, -1], [0, 1], [height / slant, (base - top) / slant]])[face].T
    cos, sin = np.cos(angle), np.sin(angle)
    return Surfels(
        np.column_stack([radius * cos, radius * sin, z]),
        np.column_stack([out * cos, out * sin, up]),
    )


@kernel
def _holds(table: np.ndarray, rotations: np.ndarray, s: int, x: float, y: float, z: float) -> bool:
    """A row of `table` is centre, half size, rounding, taper (negative for a box) and cut."""
    x, y, z = x - table[s, 0], y - table[s, 1], z - table[s, 2]
    w = rotations[s, 0, 2] * x + rotations[s, 1, 2] * y + rotations[s, 2, 2] * z
    u = abs(rotations[s, 0, 0] * x + rotations[s, 1, 0] * y + rotations[s, 2, 0] * z)
    v = abs(rotations[s, 0, 1] * x + rotations[s, 1, 1] * y + rotations[s, 2, 1] * z)
    if u > table[s, 3] or v > table[s, 4] or abs(w) > table[s, 5]:
        return False
    if table[s, 7] >= 0:
        radius = table[s, 3] * (1 - table[s, 7] * (w / table[s, 5] + 1) / 2)
        return u * u + v * v <= radius * radius
    radius = table[s, 6]
    u, v = max(u - table[s, 3] + radius, 0.0), max(v - table[s, 4] + radius, 0.0)
    w = max(abs(w) - table[s, 5] + radius, 0.0)
    return u * u + v * v + w * w <= radius * radius


@kernel
def _exposed(
    points: np.ndarray, offsets: np.ndarray, own: int, table: np.ndarray, rotations: np.ndarray
) -> np.ndarray:
    """Which points on step `own` part material from air. A shared face goes to the later step."""
    kept = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        u, v, w = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        filled, covered = False, False
        for s in range(len(table)):
            outside = s != own and _holds(table, rotations, s, x + u, y + v, z + w)
            if s < own and outside:
                filled = table[s, 8] == 0
            elif s > own and (outside or _holds(table, rotations, s, x - u, y - v, z - w)):
                covered = True
                break
        kept[i] = not covered and filled == (table[own, 8] != 0)
    return kept
