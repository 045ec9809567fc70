"""Shapes about one unit long that lie on a table or a floor at z = 0."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.datasets.simulator.blobs import random_blob
from regpipe.datasets.simulator.parts import random_part
from regpipe.datasets.simulator.solids import Site, rotations_from_angles
from regpipe.datasets.simulator.surfels import Shape, Surfels, carved, joined
from regpipe.geometry.transforms import rigid

_ROUGH = 0.04  # A spacing that is fine enough to find a shape's underside.


class Placed(NamedTuple):
    shape: Shape
    pose: np.ndarray  # (4, 4), shape to table


def random_shape(site: Site) -> Shape:
    return carved(random_part(site)) if site.chance(0.6) else random_blob(site)


def lay_out(site: Site, shapes: Sequence[Shape], pitch: float = 1.05) -> list[Placed]:
    """Each shape in a cell of its own, of a grid about the origin. Some are propped up."""
    side = math.ceil(math.sqrt(len(shapes)))
    placed = []
    for shape, cell in zip(shapes, site.rng.permutation(side**2), strict=False):
        tilt = site.rng.uniform(-0.5, 0.5, 2) * site.chance(0.5)
        rotation = rotations_from_angles(np.array([[site.draw(0, 2 * math.pi), *tilt]]))[0]
        spot = (np.array(divmod(cell, side)) - (side - 1) / 2) * pitch
        lift = -np.min(shape(_ROUGH, site.rng).points @ rotation[2])
        shift = np.array([*(spot + site.rng.uniform(-0.12, 0.12, 2)), lift])
        placed.append(Placed(shape, rigid(rotation, shift)))
    return placed


def tabletop(things: Sequence[Placed], width: float, depth: float, coarser: float = 1.0) -> Shape:
    """The things on a rectangle, whose spacing is `coarser` times theirs. Its width may be 0."""

    def sample(spacing: float, rng: np.random.Generator) -> Surfels:
        count = int(width * depth / (coarser * spacing) ** 2)
        points = rng.uniform(-0.5, 0.5, (count, 3)) * (width, depth, 0)
        top = Surfels(points, np.tile([0.0, 0.0, 1.0], (count, 1)))
        return joined([top, *(shape(spacing, rng).moved(pose) for shape, pose in things)])

    return sample
