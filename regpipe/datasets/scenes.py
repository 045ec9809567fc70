"""What every data set is read into: scenes of fragments, and pairs with a known pose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pair:
    source: int
    target: int
    transform: np.ndarray  # (4, 4): maps the source fragment into the target's frame


@dataclass(frozen=True)
class Scene:
    name: str
    load: Callable[[int], np.ndarray]  # a fragment's (N, 3) float64 points, by its number
    pairs: list[Pair]
    sensor_at_origin: bool = True
