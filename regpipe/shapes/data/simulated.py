"""Noisy simulated scans, whose true normals are known."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial import KDTree

from regpipe.datasets.simulator import Kind, Scene, Sensor, Site, cast_rays, look_at, random_scene
from regpipe.datasets.simulator import scan as scan_scene
from regpipe.datasets.simulator.blobs import random_blob
from regpipe.datasets.simulator.parts import random_part
from regpipe.datasets.simulator.sensors import depth_camera, ring_lidar, spinning_lidar, upright
from regpipe.datasets.simulator.surfels import carved

KINDS = ("part", "room", "part", "object", "blob", "room", "part", "street")
_SPACING = 0.005, 0.03  # of the points on a shape one unit long
_NOISE = 0.05, 2.0  # standard deviations, in distances between neighbouring points
_EXACT_SHARE = 0.1  # of the scans have no noise
_STRAYED_SHARE = 0.2  # of the scans have strays
_STRAYS, _STRAY_NOISE = 0.02, 6.0  # their share of its points, and their spread in spacings
_NUDGE = 1e-6  # radians between the rays whose hits give a normal
_FEWEST_HITS = 1000
_SPACING_NEIGHBOURS = 12


class Scan(NamedTuple):
    points: np.ndarray  # (N, 3)
    probes: np.ndarray  # (P,) rows of points
    normals: np.ndarray  # (P, 3): of the surface that those points were measured on


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)


def _station(kind: str, scene: Scene, site: Site) -> tuple[Sensor, np.ndarray]:
    """A sensor without errors, and its pose."""
    if kind == "street":
        terrestrial = Sensor(512, 128, 360.0, (-35.0, 40.0), 1.0, 60.0)
        sensor = site.pick((spinning_lidar(), terrestrial, replace(ring_lidar(site), noise=0.0)))
        return sensor, upright(site, (site.draw(-25, 25), site.draw(-2, 2), site.draw(1.5, 2)))
    size = 8 * site.count(12, 32)
    if kind == "object":
        eye = 2.5 * _unit(site.rng.normal(size=(1, 3)))[0]
        return Sensor(size, size, 24.0, (-12.0, 12.0), 0.1, 5.0), look_at(eye, (0, 0, 0))
    x, y = site.rng.uniform(-0.7, 0.7, 2) * scene.halves[0, :2]  # the first solid is the floor
    aim = scene.centres[site.count(0, len(scene.centres) - 1)]
    return depth_camera(size, size), look_at((x, y, site.draw(1.1, 1.8)), aim)


def _normals_along(scene: Scene, eye: np.ndarray, rays: np.ndarray, reach: float) -> np.ndarray:
    """Where the rays meet the scene, from the hits of two rays beside each."""
    east = _unit(np.cross(rays, (0.3, 0.5, 0.8)))
    here, *beside = (
        cast_rays(scene, eye, _unit(rays + _NUDGE * way), reach)[0]
        for way in (0, east, np.cross(rays, east))
    )
    return _unit(np.cross(beside[0] - here, beside[1] - here))


def _seen(kind: str, seed: int, site: Site, probes: int) -> tuple[Scan, np.ndarray]:
    """An exact scan by a sensor, and each point's ray."""
    scene, points = random_scene(cast(Kind, kind), seed), np.empty((0, 3))
    while len(points) < _FEWEST_HITS:
        sensor, pose = _station(kind, scene, site)
        points = scan_scene(scene, sensor, pose).points @ pose[:3, :3].T
    rays, eye = _unit(points), pose[:3, 3].copy()
    chosen = np.sort(site.rng.integers(len(points), size=probes))
    # Bumps move a hit off its ray, so the probes are measured again along with their normals.
    hits, cosines = cast_rays(scene, eye, rays[chosen], sensor.far)
    chosen, first = np.unique(chosen[cosines > 0], return_index=True)
    points[chosen] = hits[cosines > 0][first] - eye
    return Scan(points, chosen, _normals_along(scene, eye, rays[chosen], sensor.far)), rays


def _sampled(kind: str, site: Site, probes: int) -> Scan:
    """An exact sampling of all sides of a shape."""
    shape = carved(random_part(site)) if kind == "part" else random_blob(site)
    points, normals = shape(site.draw_scale(*_SPACING), site.rng)
    chosen = site.rng.permutation(len(points))[:probes]
    return Scan(points, chosen, normals[chosen])


def _spacing(points: np.ndarray, rng: np.random.Generator) -> float:
    """The side of the square that a typical point has to itself."""
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    radii = tree.query(rng.choice(points, 100), [_SPACING_NEIGHBOURS + 1])[0]
    return float(np.median(radii) * np.sqrt(np.pi / _SPACING_NEIGHBOURS))


def simulated_scan(
    seed: int, probes: int, kind: str | None = None, noise: float | None = None
) -> Scan:
    """A scan with z up, and the normals at up to `probes` of its points.

    `noise` is in distances between neighbouring points: along the rays of a sensor, and else in
    every direction. The seed draws it and the kind, unless they are given.
    """
    site = Site(np.random.default_rng([seed, 2]), [])
    kind, rng = kind or KINDS[seed % len(KINDS)], site.rng
    if kind in ("part", "blob"):
        scan = _sampled(kind, site, probes)
        errors = rng.normal(size=scan.points.shape)
    else:
        scan, rays = _seen(kind, seed, site, probes)
        errors = rays * rng.normal(size=(len(rays), 1))
    if noise is None:
        noise = 0.0 if site.chance(_EXACT_SHARE) else site.draw_scale(*_NOISE)
    spacing = _spacing(scan.points, rng)
    points = scan.points + noise * spacing * errors
    if site.chance(_STRAYED_SHARE):
        strays = rng.choice(points, int(_STRAYS * len(points)))
        points = np.vstack([points, rng.normal(strays, _STRAY_NOISE * spacing)])
    return scan._replace(points=points)
