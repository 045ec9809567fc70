"""Simulated views as training scenes."""

import numpy as np

from regpipe.datasets.scenes import Pair, Scene
from regpipe.datasets.simulator import Kind, simulate

# Rooms are most of what users scan, and the most varied.
_KINDS: tuple[Kind, ...] = ("room", "room", "street", "room", "object", "room")
_VIEWS = 3
HELD_OUT_SEED = 10**9  # scenes from here on are never trained on


def simulated_scene(seed: int) -> Scene:
    kind = _KINDS[seed % len(_KINDS)]
    views = simulate(kind, seed, _VIEWS)
    pairs = [
        Pair(source, target, np.linalg.inv(views[target].pose) @ views[source].pose)
        for source in range(_VIEWS)
        for target in range(source)
    ]
    return Scene(f"simulated-{kind}-{seed}", lambda number: views[number].points, pairs)
