"""Solids, the scenes made of them, and a local frame to place them in. z points up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

Triple = tuple[float, float, float]

BOX, ROUNDED_BOX, CYLINDER, ELLIPSOID, TORUS = range(5)


class Solid(NamedTuple):
    """A shape that fills a box of `size` about `centre`. Cylinders and tori turn about z."""

    shape: int
    centre: Triple
    size: Triple
    angles: Triple = (0.0, 0.0, 0.0)  # Yaw, pitch and roll in radians.
    rounding: float = 0.0  # Radius of a rounded box's edges.
    taper: float = 0.0  # Share of its radius that a cylinder loses on the way up: 1 is a cone.
    bump: float = 0.0  # RMS displacement of the surface along each axis.
    wavelength: float = 1.0  # Typical length of a bump.


@dataclass(frozen=True)
class Scene:
    """S solids as arrays, and the W plane waves whose sum bends their surfaces."""

    shapes: np.ndarray  # (S,)
    centres: np.ndarray  # (S, 3)
    halves: np.ndarray  # (S, 3)
    rotations: np.ndarray  # (S, 3, 3), solid to world
    styles: np.ndarray  # (S, 4): rounding, taper, bump, wavelength
    waves: np.ndarray  # (W, 7): wave vector, phase, displacement


def rotations_from_angles(angles: np.ndarray) -> np.ndarray:
    """(N, 3) yaw, pitch and roll to the (N, 3, 3) products Rz @ Ry @ Rx."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles).T, np.sin(angles).T
    first = [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr]
    second = [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr]
    return np.stack([*first, *second, -sp, cp * sr, cp * cr], axis=1).reshape(-1, 3, 3)


def build_scene(solids: Sequence[Solid], seed: int = 0) -> Scene:
    """The union of the solids. The seed draws their bumps."""
    rows = [(s.shape, *s.centre, *s.size, *s.angles, *s[4:]) for s in solids]
    table = np.array(rows, dtype=np.float64).reshape(-1, 14)
    rng = np.random.default_rng(seed)
    scales = np.geomspace(0.55, 2.2, 8)[:, None]
    vectors = rng.normal(size=(len(scales), 3))
    vectors *= 2 * np.pi * scales / np.linalg.norm(vectors, axis=1, keepdims=True)
    shifts = rng.normal(size=vectors.shape) / scales
    shifts /= np.sqrt(np.sum(shifts**2, axis=0) / 2)
    return Scene(
        shapes=table[:, 0].astype(np.int64),
        centres=table[:, 1:4].copy(),
        halves=table[:, 4:7] / 2,
        rotations=rotations_from_angles(table[:, 7:10]),
        styles=table[:, 10:].copy(),
        waves=np.hstack([vectors, rng.uniform(0, 2 * np.pi, scales.shape), shifts]),
    )


@dataclass(frozen=True)
class Site:
    """An upright local frame that adds solids to a shared list."""

    rng: np.random.Generator
    solids: list[Solid]
    origin: Triple = (0.0, 0.0, 0.0)
    yaw: float = 0.0

    def draw(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def draw_scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return low * (high / low) ** self.rng.random()

    def count(self, low: int, high: int) -> int:
        """An integer from low to high, both included."""
        return math.floor(self.draw(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick[Option](self, options: Sequence[Option]) -> Option:
        return options[self.count(0, len(options) - 1)]

    def to_world(self, x: float, y: float, z: float) -> Triple:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        east, north, up = self.origin
        return east + cos * x - sin * y, north + sin * x + cos * y, up + z

    def at(self, x: float, y: float, z: float = 0.0, yaw: float = 0.0) -> Site:
        return replace(self, origin=self.to_world(x, y, z), yaw=self.yaw + yaw)

    def add(
        self, shape: int, base: Triple, size: Triple, angles: Triple = (0, 0, 0), **style: float
    ) -> None:
        """Stand a solid on `base`, then turn it about its centre."""
        centre = self.to_world(base[0], base[1], base[2] + size[2] / 2)
        self.solids.append(Solid(shape, centre, size, (self.yaw + angles[0], *angles[1:]), **style))

    def box(self, base: Triple, size: Triple, angles: Triple = (0, 0, 0)) -> None:
        self.add(BOX, base, size, angles)

    def post(self, base: Triple, diameter: float, height: float, taper: float = 0.0) -> None:
        self.add(CYLINDER, base, (diameter, diameter, height), taper=taper)

    def cushion(self, base: Triple, size: Triple, angles: Triple = (0, 0, 0)) -> None:
        """A padded box, in metres."""
        rounding = min(min(size) * self.draw(0.25, 0.5), 0.13)
        bump, wavelength = self.draw(0.002, 0.012), self.draw(0.35, 0.8)
        self.add(
            ROUNDED_BOX, base, size, angles, rounding=rounding, bump=bump, wavelength=wavelength
        )

    def lump(self, base: Triple, size: Triple, roughness: float = 0.05) -> None:
        """A crumpled ellipsoid: a bag, a heap of clothes, a tree's crown."""
        mean = sum(size) / 3
        self.add(ELLIPSOID, base, size, bump=roughness * mean, wavelength=mean * self.draw(0.5, 1))
