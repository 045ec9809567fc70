"""Depth cameras and LiDARs. A sensor's x axis points forward, y to the left and z up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from regpipe.datasets.simulator.raycast import TILE, cast_rays
from regpipe.datasets.simulator.solids import Scene, Site, Triple, rotations_from_angles
from regpipe.geometry.jit import kernel
from regpipe.geometry.transforms import rigid
from regpipe.geometry.voxels import voxel_means


@dataclass(frozen=True)
class View:
    """One scan."""

    points: np.ndarray  # (N, 3) float64, in the sensor's frame
    pose: np.ndarray  # (4, 4), sensor to world
    all_sided: bool = False  # A sampling of a whole surface, whose origin is no sensor.


@dataclass(frozen=True)
class Sensor:
    """A grid of rays and the errors along them. All errors are off by default."""

    columns: int
    rows: int
    azimuth: float  # Field of view in degrees: a pinhole camera, or at 360 a spinning LiDAR.
    elevation: tuple[float, float]  # Lowest and highest ray in degrees.
    near: float
    far: float
    noise: float = 0.0  # Standard deviation of a range.
    noise_growth: float = 0.0  # Added to it per squared range.
    distortion: float = 0.0  # Smooth relative range error, drawn anew for each view.
    grazing: float = 0.0  # Returns fade out near this cosine of incidence.
    holes: int = 0  # Patches without returns, as dark or shiny things leave.


def depth_camera(columns: int = 256, rows: int = 192, holes: int = 0, **errors: float) -> Sensor:
    """A Kinect-like camera, in metres. `errors` are Sensor's fields from `noise` to `grazing`."""
    return Sensor(columns, rows, 58.0, (-22.5, 22.5), 0.5, 4.0, holes=holes, **errors)


def spinning_lidar(beams: int = 64, columns: int = 1024, noise: float = 0.0) -> Sensor:
    """A car's LiDAR, in metres."""
    return Sensor(columns, beams, 360.0, (-25.0, 3.0 if beams >= 64 else 12.0), 1.5, 80.0, noise)


def ring_lidar(site: Site) -> Sensor:
    """A robot's LiDAR with 16 or 32 rings, in metres."""
    rings, low, high = site.pick(((16, -15.0, 15.0), (16, -15.0, 15.0), (32, -30.0, 10.0)))
    columns, noise = 8 * site.count(112, 225), site.draw(0.008, 0.03)
    return Sensor(columns, rings, 360.0, (low, high), 0.6, site.draw(50, 90), noise, grazing=0.02)


def upright(site: Site, eye: Triple | np.ndarray, tilt: float = 0.03) -> np.ndarray:
    """The (4, 4) pose of a sensor with any heading, pitched and rolled by up to `tilt` radians."""
    angles = [site.draw(-math.pi, math.pi), site.draw(-tilt, tilt), site.draw(-tilt, tilt)]
    return rigid(rotations_from_angles(np.array([angles]))[0], np.asarray(eye))


def look_at(eye: Triple | np.ndarray, target: Triple | np.ndarray, roll: float = 0.0) -> np.ndarray:
    """The (4, 4) pose of a sensor at `eye` that faces `target`."""
    x, y, z = np.subtract(target, eye)
    angles = np.array([[math.atan2(y, x), -math.atan2(z, math.hypot(x, y)), roll]])
    return rigid(rotations_from_angles(angles)[0], np.asarray(eye))


def scan(scene: Scene, sensor: Sensor, pose: np.ndarray, seed: int = 0) -> View:
    """What a sensor sees from one pose."""
    return scan_sweep(scene, sensor, [pose], seed)


def scan_sweep(
    scene: Scene, sensor: Sensor, poses: Sequence[np.ndarray], seed: int = 0, voxel: float = 0.0
) -> View:
    """Frames fused in the middle pose's frame, and averaged in voxels if `voxel` is positive."""
    rng = np.random.default_rng(seed)
    rays = _rays(sensor.columns, sensor.rows, sensor.azimuth, sensor.elevation)
    frames: list[np.ndarray] = []
    for pose in poses:
        points, cosines = cast_rays(scene, pose[:3, 3], rays @ pose[:3, :3].T.copy(), sensor.far)
        if not frames:
            seen = points[cosines > 0]
            holes = _draw_holes(seen, pose[:3, 3], sensor.holes, rng)
            errors = np.array([sensor.noise, sensor.noise_growth, sensor.distortion])
            ripples = rng.normal(size=(2, 4)) * 3
        limits = (float(sensor.near), float(sensor.grazing))
        draws = rng.random(len(rays)), rng.standard_normal(len(rays))
        eye = pose[:3, 3].copy()
        frames.append(_measure(points, cosines, eye, limits, errors, ripples, holes, draws))
    middle = poses[len(poses) // 2]
    points = (np.concatenate(frames) - middle[:3, 3]) @ middle[:3, :3].copy()
    if voxel > 0:
        points = voxel_means(points, np.zeros(3), voxel)[0] * voxel
    return View(points, middle)


@lru_cache(maxsize=32)
def _rays(columns: int, rows: int, azimuth: float, elevation: tuple[float, float]) -> np.ndarray:
    """(N, 3) unit directions, tile by tile."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    order = np.lexsort((column // TILE, row // TILE))
    across, up = (column[order] + 0.5) / columns * 2 - 1, (row[order] + 0.5) / rows
    half, (low, high) = math.radians(azimuth) / 2, np.radians(elevation)
    if azimuth >= 180:
        parts = [np.cos(across * half), np.sin(across * half), np.tan(low + up * (high - low))]
    else:
        heights = np.tan(low) + up * (np.tan(high) - np.tan(low))
        parts = [np.ones(len(up)), across * np.tan(half), heights]
    rays = np.stack(parts, axis=1)
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _draw_holes(
    points: np.ndarray, eye: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(H, 4) centres and radii of balls on the surface."""
    centres = points[rng.integers(len(points), size=count)] if len(points) else points
    radii = np.linalg.norm(centres - eye, axis=1) * rng.uniform(0.015, 0.08, len(centres))
    return np.column_stack([centres, radii])


@kernel
def _measure(
    points: np.ndarray,
    cosines: np.ndarray,
    eye: np.ndarray,
    limits: tuple[float, float],
    errors: np.ndarray,
    ripples: np.ndarray,
    holes: np.ndarray,
    draws: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """The hits that return, each moved along its ray by the sensor's errors."""
    (near, grazing), (uniform, normal) = limits, draws
    measured, count = np.empty_like(points), 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - eye[0], points[i, 1] - eye[1], points[i, 2] - eye[2]
        distance = math.sqrt(x * x + y * y + z * z)
        lost = distance < near or cosines[i] <= grazing * (0.7 + 0.6 * uniform[i])
        for h in range(len(holes)):
            u, v = points[i, 0] - holes[h, 0], points[i, 1] - holes[h, 1]
            lost |= u * u + v * v + (points[i, 2] - holes[h, 2]) ** 2 < holes[h, 3] ** 2
        if lost:
            continue
        stretch = 1 + normal[i] * (errors[0] / distance + errors[1] * distance)
        for r in range(len(ripples) if errors[2] else 0):
            phase = (x * ripples[r, 0] + y * ripples[r, 1] + z * ripples[r, 2]) / distance
            stretch += errors[2] * math.sin(phase + ripples[r, 3])
        measured[count, 0] = eye[0] + x * stretch
        measured[count, 1] = eye[1] + y * stretch
        measured[count, 2] = eye[2] + z * stretch
        count += 1
    return measured[:count]
