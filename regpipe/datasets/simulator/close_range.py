"""Scans of shapes: from one side by a depth camera, or from all sides."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from regpipe.datasets.simulator.sensors import View, look_at
from regpipe.datasets.simulator.solids import Site
from regpipe.datasets.simulator.surfels import Shape

_PIXEL = 2.5  # Spacings. Six surfels to a pixel leave next to no gaps to see through.
_BLURRED = 20  # Neighbours, at most.
_STEP = 0.08  # Of a range, across which a camera does not smooth.
_GRAZING = 0.15  # Cosine of incidence below which nothing returns.
_EDGE = 0.45  # Cosine of incidence below which a point may fly off an edge.


@dataclass(frozen=True)
class Flaws:
    """Lengths are in the shape's units."""

    noise: float = 0.0  # Standard deviation of a range.
    distortion: float = 0.0  # RMS of a range error that varies smoothly over about a unit.
    holes: int = 0  # Patches without returns.
    flying: float = 0.0  # Share of the points at edges that trail behind them.
    blur: float = 0.0  # Width over which ranges are averaged, which rounds edges and hides noise.
    ripple: float = 0.0  # RMS of a range error that varies over a tenth to a third of a unit.


def scanner_flaws(site: Site) -> Flaws:
    """An industrial scanner's, on a shape one unit long."""
    return Flaws(site.draw_scale(0.0002, 0.004), holes=site.count(0, 2))


def camera_flaws(site: Site, worst: float = 0.02) -> Flaws:
    """A consumer camera's, on a shape one unit long. Noise and distortion add up to `worst`."""
    error, mix = site.draw_scale(0.005, worst), site.draw(0.4, 1.2)
    return Flaws(error * math.cos(mix), error * math.sin(mix), site.count(1, 5), site.draw(0, 0.2))


def filtered(site: Site, flaws: Flaws) -> Flaws:
    """Most consumer cameras smooth their images. The surface then looks clean, and is not."""
    if site.chance(0.3):
        return flaws
    ripple = math.hypot(flaws.noise, flaws.distortion) * site.draw(0.2, 0.8)
    return replace(flaws, blur=site.draw(0.01, 0.035), ripple=ripple)


def eye_above(site: Site, distance: float, heading: float | None = None) -> np.ndarray:
    """A place that sees both the top and the sides of what stands at the origin."""
    heading = site.draw(0, 2 * math.pi) if heading is None else heading
    rise = site.draw(0.5, 1.15)
    return (
        distance * math.cos(rise) * np.array([math.cos(heading), math.sin(heading), math.tan(rise)])
    )


def whole_view(shape: Shape, spacing: float, rng: np.random.Generator) -> View:
    return View(rng.permutation(shape(spacing, rng).points), np.eye(4), all_sided=True)


def depth_view(
    shape: Shape, spacing: float, eye: np.ndarray, flaws: Flaws, rng: np.random.Generator
) -> View:
    """What a camera that faces the origin sees. The shape must lie in front of it."""
    pose = look_at(eye, (0, 0, 0))
    points, normals = shape(spacing, rng)
    points = points - eye
    ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
    cosines = -np.einsum("ij,ij->i", points, normals) / ranges
    front = np.flatnonzero(cosines > 0)
    points, ranges, cosines = points[front] @ pose[:3, :3], ranges[front], cosines[front]
    seen = _unhidden(points, ranges, cosines, _PIXEL * spacing, float(np.linalg.norm(eye)))
    # A slanted surface gets fewer rays.
    seen &= cosines > np.maximum(_GRAZING, rng.random(len(points)))
    points, ranges, cosines = points[seen], ranges[seen], cosines[seen]
    errors = flaws.noise * rng.standard_normal(len(points))
    waves = rng.normal(0, 3, (3, 4))
    errors += (
        flaws.distortion * np.sin(points @ waves[:, 1:].T + waves[:, 0]).sum(1) / math.sqrt(1.5)
    )
    flying = (cosines < _EDGE) & (rng.random(len(points)) < flaws.flying)
    errors[flying] += rng.exponential(0.05, flying.sum())
    if flaws.blur:
        waves = rng.normal(0, rng.uniform(10, 35), (8, 4))
        errors += flaws.ripple * np.sin(points @ waves[:, 1:].T + waves[:, 0]).sum(1) / 2
        pixels = points[:, 1:] / ranges[:, None] * np.linalg.norm(eye) / flaws.blur
        errors = _blurred(pixels, ranges + errors) - ranges
    kept = np.ones(len(points), bool)
    for centre in points[rng.integers(len(points), size=flaws.holes)]:
        kept &= np.linalg.norm(points - centre, axis=1) > rng.uniform(0.03, 0.11)
    return View(rng.permutation((points * (1 + errors / ranges)[:, None])[kept]), pose)


def _blurred(pixels: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Each range as the mean of its neighbours' within a pixel, unless a step lies between."""
    found = KDTree(pixels).query(pixels, _BLURRED, distance_upper_bound=1.0)[1]
    near = np.append(ranges, np.inf)[found]
    return np.mean(near, axis=1, where=np.abs(near - ranges[:, None]) < _STEP)


def _unhidden(
    points: np.ndarray, ranges: np.ndarray, cosines: np.ndarray, pixel: float, distance: float
) -> np.ndarray:
    """Which points are about the nearest in their pixel, which is `pixel` wide at `distance`."""
    cells = np.floor(points[:, 1:] / ranges[:, None] * distance / pixel).astype(np.int64)
    cells -= cells.min(axis=0)
    pixels = cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1]
    nearest = np.full(pixels.max() + 1, np.inf)
    np.minimum.at(nearest, pixels, ranges)
    return (ranges - nearest[pixels]) * cosines < 1.4 * pixel * ranges / distance
