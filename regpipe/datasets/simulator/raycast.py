"""Where rays from one origin first meet a scene."""

import math

import numpy as np

from regpipe.datasets.simulator.solids import BOX, CYLINDER, ELLIPSOID, ROUNDED_BOX, Scene, Triple
from regpipe.geometry.jit import kernel

TILE = 8  # Runs of TILE x TILE rays are culled together, so they should point the same way.

# Distance along the ray, and the cosine of the angle of incidence.
Hit = tuple[float, float]
_MISS = (math.inf, 0.0)


def cast_rays(
    scene: Scene, origin: np.ndarray, directions: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points hit by unit directions, and (N,) cosines of incidence, which are 0 for a miss.

    Bumps move a point after the hit, by a field fixed in the world, so all views see one surface.
    A solid that holds the origin is not seen.
    """
    starts = np.einsum("sji,sj->si", scene.rotations, origin - scene.centres)
    distances, cosines, owners = _trace(
        scene.shapes, starts, scene.halves, scene.rotations, scene.styles, directions, reach
    )
    points = origin + directions * distances[:, None]
    _bend(points, owners, scene.styles, scene.waves)
    return points, cosines


@kernel
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _row(table: np.ndarray, i: int) -> Triple:
    return table[i, 0], table[i, 1], table[i, 2]


@kernel
def _to_solid(rotations: np.ndarray, s: int, v: Triple) -> Triple:
    return (
        rotations[s, 0, 0] * v[0] + rotations[s, 1, 0] * v[1] + rotations[s, 2, 0] * v[2],
        rotations[s, 0, 1] * v[0] + rotations[s, 1, 1] * v[1] + rotations[s, 2, 1] * v[2],
        rotations[s, 0, 2] * v[0] + rotations[s, 1, 2] * v[1] + rotations[s, 2, 2] * v[2],
    )


@kernel
def _slab(start: float, ray: float, half: float) -> tuple[float, float]:
    inverse = 1.0 / (ray if abs(ray) > 1e-12 else 1e-12)
    first, second = (-half - start) * inverse, (half - start) * inverse
    return min(first, second), max(first, second)


@kernel
def _box(start: Triple, ray: Triple, half: Triple, margin: float) -> Triple:
    """Entry distance, exit distance and the cosine at the entry."""
    x, x_out = _slab(start[0], ray[0], half[0] + margin)
    y, y_out = _slab(start[1], ray[1], half[1] + margin)
    z, z_out = _slab(start[2], ray[2], half[2] + margin)
    cosine = ray[0] if x >= max(y, z) else ray[1] if y >= z else ray[2]
    return max(x, y, z), min(x_out, y_out, z_out), abs(cosine)


@kernel
def _quadric(start: Triple, ray: Triple, half: Triple, shape: int, taper: float) -> Hit:
    """An ellipsoid or a tapered cylinder, solved in the frame where its half sizes are 1."""
    x, y, z = start[0] / half[0], start[1] / half[1], start[2] / half[2]
    u, v, w = ray[0] / half[0], ray[1] / half[1], ray[2] / half[2]
    a, b, c = u * u + v * v, x * u + y * v, x * x + y * y
    if shape == ELLIPSOID:
        a, b, c = a + w * w, b + z * w, c + z * z - 1
        radius = slope = 0.0
    else:
        radius, slope = 1 - taper * (z + 1) / 2, -taper * w / 2
        cap, _ = _slab(z, w, 1.0)
        if cap > 0 and (x + cap * u) ** 2 + (y + cap * v) ** 2 <= (radius + cap * slope) ** 2:
            return cap, abs(ray[2])
        a, b, c = a - slope * slope, b - radius * slope, c - radius * radius
    if a == 0 or b * b < a * c:
        return _MISS
    t = (-b - math.sqrt(b * b - a * c)) / a
    if abs(z + t * w) > 1 + 1e-9:
        return _MISS
    rise = z + t * w if shape == ELLIPSOID else (radius + t * slope) * taper / 2
    normal = ((x + t * u) / half[0], (y + t * v) / half[1], rise / half[2])
    return t, abs(_dot(normal, ray)) / math.sqrt(_dot(normal, normal) + 1e-30)


@kernel
def _rounded_box(start: Triple, ray: Triple, half: Triple, radius: float, t: float) -> Hit:
    """Newton's method on the distance, which is convex, so no step overshoots."""
    for _ in range(12):
        x, y, z = start[0] + t * ray[0], start[1] + t * ray[1], start[2] + t * ray[2]
        away = (
            math.copysign(max(abs(x) - half[0] + radius, 0.0), x),
            math.copysign(max(abs(y) - half[1] + radius, 0.0), y),
            math.copysign(max(abs(z) - half[2] + radius, 0.0), z),
        )
        length = math.sqrt(_dot(away, away))
        cosine = -_dot(away, ray) / (length + 1e-30)
        if cosine <= 0:
            break
        if length < 1.001 * radius:
            return t, cosine
        t += (length - radius) / cosine
    return _MISS


@kernel
def _torus(start: Triple, ray: Triple, half: Triple, t: float, end: float) -> Hit:
    """Sphere tracing. The tube is as thick as the solid is high."""
    tube = half[2]
    while t < end:
        x, y, z = start[0] + t * ray[0], start[1] + t * ray[1], start[2] + t * ray[2]
        shrink = 1 - (min(half[0], half[1]) - tube) / math.sqrt(x * x + y * y + 1e-30)
        away = (x * shrink, y * shrink, z)
        length = math.sqrt(_dot(away, away))
        if length <= 1.005 * tube:
            return t, abs(_dot(away, ray)) / (length + 1e-30)
        t += length - tube
    return _MISS


@kernel
def _cull(
    starts: np.ndarray, halves: np.ndarray, rotations: np.ndarray, far: np.ndarray, rays: np.ndarray
) -> np.ndarray:
    """For each solid, a lower bound on its distance along the rays: infinite if they all miss."""
    axis = _row(rays, len(rays) // 2 + min(TILE // 2, (len(rays) - 1) // 2))
    cosine = 1.0
    for i in range(len(rays)):
        cosine = min(cosine, _dot(axis, _row(rays, i)))
    spread = math.sqrt(2 - 2 * cosine)  # No ray strays further from the axis per unit of length.
    bounds = np.empty(len(starts))
    for s in range(len(starts)):
        local = _to_solid(rotations, s, axis)
        near, end, _ = _box(_row(starts, s), local, _row(halves, s), spread * far[s])
        bounds[s] = near if end >= max(near, 0.0) else math.inf
    return bounds


@kernel
def _trace(
    shapes: np.ndarray,
    starts: np.ndarray,
    halves: np.ndarray,
    rotations: np.ndarray,
    styles: np.ndarray,
    rays: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distance, cosine and solid for each ray. `starts` is the origin in each solid's frame."""
    distances, cosines = np.empty(len(rays)), np.zeros(len(rays))
    owners = np.empty(len(rays), np.int64)
    far = np.empty(len(shapes))
    for s in range(len(shapes)):
        start, half = _row(starts, s), _row(halves, s)
        far[s] = min(reach, math.sqrt(_dot(start, start)) + math.sqrt(_dot(half, half)))
    for first in range(0, len(rays), TILE * TILE):
        last = min(first + TILE * TILE, len(rays))
        for i in range(first, last):
            distances[i], owners[i] = reach, -1
        bounds = _cull(starts, halves, rotations, far, rays[first:last])
        for s in range(len(shapes)):
            if bounds[s] >= reach:
                continue
            start, half, shape = _row(starts, s), _row(halves, s), shapes[s]
            for i in range(first, last):
                if bounds[s] >= distances[i]:
                    continue
                ray = _to_solid(rotations, s, _row(rays, i))
                t, end, cosine = _box(start, ray, half, 0.0)
                if end < max(t, 0.0) or t >= distances[i]:
                    continue
                if shape in (CYLINDER, ELLIPSOID):
                    t, cosine = _quadric(start, ray, half, shape, styles[s, 1])
                elif shape == ROUNDED_BOX and styles[s, 0] > 0:
                    radius = min(styles[s, 0], half[0], half[1], half[2])
                    t, cosine = _rounded_box(start, ray, half, radius, max(t, 0.0))
                elif shape not in (BOX, ROUNDED_BOX):
                    t, cosine = _torus(start, ray, half, max(t, 0.0), end)
                if 0 < t < distances[i]:
                    distances[i], cosines[i], owners[i] = t, cosine, s
    return distances, cosines, owners


@kernel
def _bend(points: np.ndarray, owners: np.ndarray, styles: np.ndarray, waves: np.ndarray) -> None:
    for i in range(len(points)):
        s = owners[i]
        if s < 0 or styles[s, 2] == 0:
            continue
        point = _row(points, i)
        for w in range(len(waves)):
            # Each solid has its own phases, or neighbours would share their bumps.
            phase = _dot(point, _row(waves, w)) / styles[s, 3] + waves[w, 3] * (s + 1)
            turn = phase / math.pi - 2 * np.floor(phase / (2 * math.pi)) - 1
            height = 4 * turn * (1 - abs(turn))  # Two parabolas: near a sine, and much cheaper.
            for axis in range(3):
                points[i, axis] += styles[s, 2] * height * waves[w, 4 + axis]
