"""Registration problems with known answers, for calibrating and testing the verdict."""

from zlib import crc32

import numpy as np

from regpipe.datasets.simulator.cases import land, misfits, objects, periodic, stations, tables
from regpipe.datasets.simulator.cases.case import Builder, Case, Expect, accepted_draft, finish
from regpipe.datasets.simulator.solids import Site

_KINDS: dict[str, tuple[Expect, Builder]] = {
    "room": ("aligned", stations.room),
    "street": ("aligned", stations.street),
    "object": ("aligned", stations.statue),
    "part": ("aligned", objects.part),
    "noisy-part": ("aligned", objects.noisy_part),
    "flat-part": ("aligned", objects.flat_part),
    "near-symmetric-part": ("aligned", objects.near_symmetric),
    "probe-points": ("aligned", objects.probe_points),
    "smooth-shape": ("aligned", objects.smooth_shape),
    "clutter": ("aligned", tables.clutter),
    "noisy-clutter": ("aligned", tables.noisy_clutter),
    "object-on-floor": ("aligned", tables.object_on_floor),
    "moved-object": ("aligned", tables.moved_object),
    "plank": ("aligned", objects.plank),
    "terrain": ("aligned", land.town_strips),
    "open-field": ("aligned", land.open_field),
    "forest-air": ("aligned", land.forest_from_air),
    "forest-ground-to-air": ("aligned", land.forest_ground_to_air),
    "plan": ("aligned", stations.plan),
    "sparse-beams": ("aligned", stations.sparse_beams),
    "thinned": ("aligned", stations.thinned),
    "map": ("aligned", stations.scan_in_map),
    "repeat-with-landmark": ("aligned", periodic.repeat_with_landmark),
    "symmetric-part": ("ambiguous", objects.symmetric),
    "copies": ("ambiguous", tables.copies),
    "stairs": ("ambiguous", periodic.stairs),
    "colonnade": ("ambiguous", periodic.colonnade),
    "slide": ("ambiguous", periodic.slide),
    "scale-error": ("unaligned", misfits.scale_error),
    "mirrored": ("unaligned", misfits.mirrored),
    "alike-rooms": ("unaligned", misfits.alike_rooms),
    "unrelated": ("unaligned", misfits.unrelated),
    "wrong-part": ("unaligned", misfits.wrong_part),
}
CASE_KINDS = tuple(_KINDS)

__all__ = ["CASE_KINDS", "Case", "simulate_case"]


def simulate_case(kind: str, seed: int) -> Case:
    """A random pair of scans of one of `CASE_KINDS`. No training of the descriptor sees it."""
    if kind not in _KINDS:
        raise ValueError(f"Unknown kind of case {kind!r}: choose from {', '.join(_KINDS)}.")
    expect, build = _KINDS[kind]
    rng = np.random.default_rng([seed, crc32(kind.encode())])
    return finish(accepted_draft(build, rng), expect, Site(rng, []))
