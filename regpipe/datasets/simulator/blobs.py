"""Smooth shapes like organs, bones and pebbles, about one unit long and near the origin."""

import numpy as np

from regpipe.datasets.simulator.solids import Site
from regpipe.datasets.simulator.surfels import Shape, Surfels

_STEP = 2e-3  # Radians between the directions whose differences give a normal.
_MOST_STRETCH = 0.95  # The quantile of area up to which the density is evened out.


def random_blob(site: Site) -> Shape:
    """A sphere with lobes and dents, stretched and bent."""
    count = site.count(10, 36)
    poles = _unit(site.rng.normal(size=(count, 3))).astype(np.float32)
    sharpness = np.exp(site.rng.uniform(1.8, site.draw(3, 4.5), count)).astype(np.float32)
    heights = site.rng.uniform(-0.33, 0.38, count).astype(np.float32)
    axes = np.array([0.42, site.draw(0.2, 0.36), site.draw(0.14, 0.28)], np.float32)
    bend = np.array([0, site.draw(-0.8, 0.8), site.draw(-0.4, 0.4)], np.float32)

    def place(directions: np.ndarray) -> np.ndarray:
        radii = np.exp(np.exp(sharpness * (directions @ poles.T - 1)) @ heights)
        points = directions * radii[:, None] * axes
        return points + points[:, :1] ** 2 * bend

    def scatter(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points, and normals whose length is the area that a steradian becomes."""
        directions = _unit(rng.standard_normal((count, 3), np.float32))
        east = _unit(np.cross(directions, poles[0]))
        north = np.cross(directions, east)
        points = place(directions)
        sides = [(place(_unit(directions + _STEP * way)) - points) / _STEP for way in (east, north)]
        return points, np.cross(*sides)

    most = np.quantile(np.linalg.norm(scatter(1000, site.rng)[1], axis=1), _MOST_STRETCH)

    def sample(spacing: float, rng: np.random.Generator) -> Surfels:
        points, normals = scatter(int(4 * np.pi * most / spacing**2), rng)
        kept = most * rng.random(len(points)) < np.linalg.norm(normals, axis=1)
        return Surfels(points[kept].astype(float), _unit(normals[kept].astype(float)))

    return sample


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-30)[:, None]
