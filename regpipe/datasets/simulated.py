"""Simulated views as training scenes."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from regpipe.datasets.scenes import Pair, Scene
from regpipe.datasets.simulator import SET_KINDS, Kind, simulate, simulate_set

# Rooms are most of what users scan, and the most varied.
_KINDS = (
    *("room", "room", "street", "room", "object", "room", "part", "forest", "room", "clutter"),
    *("terrain", "room", "part", "sparse-beams", "room", "plan", "blob", "room", "part", "forest"),
    *("room", "clutter", "sparse-beams", "repeat", "part"),
)
_VIEWS = 3
HELD_OUT_SEED = 10**9  # scenes from here on are never trained on


@dataclass(frozen=True)
class SimulatedScene(Scene):
    all_sided: frozenset[int] = frozenset()  # fragments that no sensor saw, such as a mesh's points


def simulated_scene(seed: int) -> SimulatedScene:
    kind = _KINDS[seed % len(_KINDS)]
    views = (
        simulate_set(kind, seed) if kind in SET_KINDS else simulate(cast(Kind, kind), seed, _VIEWS)
    )
    pairs = [
        Pair(source, target, np.linalg.inv(views[target].pose) @ views[source].pose)
        for source in range(len(views))
        for target in range(source)
    ]
    return SimulatedScene(
        f"simulated-{kind}-{seed}",
        lambda number: views[number].points,
        pairs,
        all_sided=frozenset(number for number, view in enumerate(views) if view.all_sided),
    )
