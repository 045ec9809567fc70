"""Pairs of scans that no rigid motion fits."""

from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator.cases import checks, land, objects, stations, tables
from regpipe.datasets.simulator.cases.case import Builder, Draft, accepted_draft, in_world
from regpipe.datasets.simulator.rooms import add_variant_room
from regpipe.datasets.simulator.sensors import Sensor, scan
from regpipe.datasets.simulator.solids import Site, build_scene
from regpipe.datasets.simulator.views import room_views

# Kinds that have no mirror symmetry, and detail enough to show an error of scale.
_BASES: tuple[Builder, ...] = (
    *(stations.room, stations.room, stations.street, stations.statue, stations.plan),
    *(objects.part, objects.part, objects.smooth_shape, land.town_strips, land.forest_from_air),
)
_MORE_BASES = (*_BASES, tables.clutter, stations.sparse_beams, stations.scan_in_map)
_SCALE_ERRORS = (1.03, 1.08)
_LEAST_SHARED = 0.35  # A narrower overlap may be one corner, which fits at any scale or mirrored.
_DIFFERENT = (0.2, 0.6)  # The share of what two scans of one room share that the other room lacks.
_ROOM_CELL = 0.06  # Metres.


def _wide_overlap(site: Site, bases: tuple[Builder, ...]) -> Draft:
    build = site.pick(bases)

    def wide(site: Site) -> Draft | None:
        if not (draft := build(site)):
            return None
        # A model in clutter is smaller than its scene, yet mostly unseen.
        if build is tables.clutter:
            return draft
        return (
            draft
            if checks.overlap(draft.first, draft.second, draft.tolerance)[1] > _LEAST_SHARED
            else None
        )

    return accepted_draft(wide, site.rng)


def scale_error(site: Site) -> Draft:
    draft, factor = _wide_overlap(site, _MORE_BASES), site.draw(*_SCALE_ERRORS)
    first, second = site.rng.permutation([factor, 1])
    return replace(draft, first=first * draft.first, second=second * draft.second, motions=[])


def mirrored(site: Site) -> Draft:
    draft = _wide_overlap(site, _BASES)
    return replace(draft, first=draft.first * (1, -1, 1), motions=[])


def wrong_part(site: Site) -> Draft:
    """A noisy view, and the model of a part that it does not show."""
    return unrelated(site, (objects.noisy_part, objects.flat_part, tables.noisy_clutter))


def unrelated(site: Site, bases: tuple[Builder, ...] = _MORE_BASES) -> Draft:
    build = site.pick(bases)
    one, other = (accepted_draft(build, site.rng) for _ in range(2))
    return replace(one, second=other.second, motions=[])


def alike_rooms(site: Site) -> Draft | None:
    design, scenes = site.count(0, 2**31), []
    for changed in (0.0, site.draw(0.35, 0.8)):
        room = Site(site.rng, [])
        add_variant_room(room, design, changed)
        scenes.append(build_scene(room.solids, design))
    views = room_views(scenes[0], site)
    first, pose = in_world(next(views)), next(views).pose
    camera = Sensor(256, 192, 72.0, (-27.0, 27.0), 0.5, 4.0, 0.002, 0.0004, grazing=0.2)
    same, other = (in_world(scan(scene, camera, pose, design)) for scene in scenes)
    shared, share = checks.overlap(first, same, _ROOM_CELL)
    if share < _LEAST_SHARED:
        return None
    different = 1 - np.mean(checks.near(shared, other, _ROOM_CELL))
    return Draft(first, other, 0.2, []) if _DIFFERENT[0] < different < _DIFFERENT[1] else None
