"""Where a scan was seen from, judged by its shape alone, and the space that this shows empty.

Files are often moved away from their sensor, so the origin says nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from regpipe.geometry.jit import kernel
from regpipe.geometry.surface import Surface
from regpipe.geometry.voxels import scattered

_SAMPLE = 1200
_DISTANCES = (0.25, 0.8, 1.8, 3.5)  # from the scan's centre, in its RMS radius
_HIDDEN_COST = 1.0
_MAX_SIDE = 256
_MANY_SIDED = 0.22  # the share of a scan that its viewpoint may hide


class Viewpoints(NamedTuple):
    places: np.ndarray  # (V, 3), the likeliest first
    scores: np.ndarray  # (V,): higher is likelier


class DepthMap(NamedTuple):
    """The nearest surface in each direction from a viewpoint."""

    viewpoint: np.ndarray
    ranges: np.ndarray  # (side * side,) float32; infinite where nothing was seen
    side: int
    hidden: float  # the share of the scan that lies well behind the rest

    @property
    def is_many_sided(self) -> bool:
        """Whether no one place sees the scan, as with a map or a model."""
        return self.hidden > _MANY_SIDED


def _sphere(count: int) -> np.ndarray:
    z = 1 - (2 * np.arange(count) + 1) / count
    angles = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.stack(
        [np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z], 1
    )


_STARTS = np.concatenate([distance * _sphere(12 + 10 * i) for i, distance in enumerate(_DISTANCES)])
_STEPS = _sphere(8)


@kernel
def _project(
    points: np.ndarray, eye: np.ndarray, side: int, ranges: np.ndarray, pixels: np.ndarray
) -> None:
    """Each of (3, N) points' range, and its pixel on an octahedral map of all directions."""
    one, half = np.float32(1), np.float32(side / 2 - 1e-3)
    ex, ey, ez = np.float32(eye[0]), np.float32(eye[1]), np.float32(eye[2])
    for i in range(len(ranges)):
        x, y, z = points[0, i] - ex, points[1, i] - ey, points[2, i] - ez
        ranges[i] = math.sqrt(x * x + y * y + z * z)
        scale = one / (abs(x) + abs(y) + abs(z) + np.float32(1e-6))
        u = x * scale if z > 0 else math.copysign(one - abs(y) * scale, x)
        v = y * scale if z > 0 else math.copysign(one - abs(x) * scale, y)
        pixels[i] = np.int32((u + one) * half) * side + np.int32((v + one) * half)


@kernel
def _nearest_ranges(ranges: np.ndarray, pixels: np.ndarray, side: int, image: np.ndarray) -> None:
    for pixel in range(side * side):
        image[pixel] = np.inf
    for i in range(len(ranges)):
        image[pixels[i]] = min(image[pixels[i]], ranges[i])


@kernel
def _judge(
    points: np.ndarray,
    normals: np.ndarray,
    eyes: np.ndarray,
    sides: np.ndarray,
    ranges: np.ndarray,
    pixels: np.ndarray,
    image: np.ndarray,
    figures: np.ndarray,
) -> None:
    """From each eye: how squarely the surface faces it, and how much of it is hidden."""
    for e in range(len(eyes)):
        _project(points, eyes[e], sides[e], ranges, pixels)
        _nearest_ranges(ranges, pixels, sides[e], image)
        ex, ey, ez = np.float32(eyes[e, 0]), np.float32(eyes[e, 1]), np.float32(eyes[e, 2])
        pixel_angle = np.float32(3.5 / sides[e])
        facing, hidden = np.float32(0), 0
        for i in range(len(ranges)):
            along = (points[0, i] - ex) * normals[0, i] + (points[1, i] - ey) * normals[1, i]
            cos = abs(along + (points[2, i] - ez) * normals[2, i]) / (ranges[i] + np.float32(1e-6))
            facing += math.sqrt(cos)
            # A slanted surface spans a range of depths within one pixel.
            depth = (ranges[i] - image[pixels[i]]) * (cos + np.float32(0.1))
            hidden += depth > pixel_angle * ranges[i]
        figures[e, 0], figures[e, 1] = facing / len(ranges), hidden / len(ranges)


def _sides(distances: np.ndarray, spacing: float) -> np.ndarray:
    """The size of map whose pixels are `spacing` wide at these distances."""
    return np.clip(3.5 * distances / spacing, 8, _MAX_SIDE).astype(np.int64)


def _columns(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points.T, np.float32)


def find_viewpoints(surface: Surface) -> Viewpoints:
    """Places from which the surface is seen squarely and hides little of itself."""
    chosen = scattered(len(surface.points), _SAMPLE)
    points, normals = _columns(surface.points[chosen]), _columns(surface.normals[chosen])
    centre, radius = points.mean(axis=1), float(np.sqrt(points.var(axis=1).sum()))
    spacing = np.sqrt(len(surface.points) / len(chosen))
    work = (
        np.empty(len(chosen), np.float32),
        np.empty(len(chosen), np.int32),
        np.empty(_MAX_SIDE**2, np.float32),
    )

    def score(offsets: np.ndarray) -> np.ndarray:
        sides = _sides(radius * np.sqrt(0.7 + np.sum(offsets**2, axis=1)), spacing)
        figures = np.empty((len(offsets), 2))
        _judge(points, normals, centre + radius * offsets, sides, *work, figures)
        return figures[:, 0] - _HIDDEN_COST * figures[:, 1]

    offsets, scores = _STARTS, score(_STARTS)
    for stride in (0.35, -0.2):
        best = offsets[np.argsort(-scores)[:5], None]
        steps = stride * (0.3 + np.linalg.norm(best, axis=2, keepdims=True)) * _STEPS
        tried = (best + steps).reshape(-1, 3)
        offsets, scores = np.concatenate([offsets, tried]), np.concatenate([scores, score(tried)])
    order = np.argsort(-scores)
    return Viewpoints(centre + radius * offsets[order], scores[order])


def _seen_from(points: np.ndarray, eye: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    ranges, pixels = np.empty(len(points), np.float32), np.empty(len(points), np.int32)
    _project(_columns(points), eye, side, ranges, pixels)
    return ranges, pixels


def depth_map(surface: Surface, viewpoint: np.ndarray) -> DepthMap:
    distance = np.linalg.norm(surface.points[::16] - viewpoint, axis=1).mean()
    side = int(_sides(distance, 2.0))
    image = np.empty(side * side, np.float32)
    ranges, pixels = _seen_from(surface.points, viewpoint, side)
    _nearest_ranges(ranges, pixels, side, image)
    points, normals = surface.points[::8], surface.normals[::8]
    cos = np.abs(np.sum((points - viewpoint) * normals, axis=1)) / (ranges[::8] + 1e-6)
    behind = (ranges[::8] - image[pixels[::8]]) * cos > 4
    return DepthMap(viewpoint, image, side, float(behind.mean()))


def clearances(view: DepthMap, points: np.ndarray) -> np.ndarray:
    """How far in front of the seen surface each point lies; infinite where nothing was seen."""
    ranges, pixels = _seen_from(points, view.viewpoint, view.side)
    return view.ranges[pixels] - ranges
