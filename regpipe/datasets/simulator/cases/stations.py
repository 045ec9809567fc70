"""Cases of rooms, buildings, streets and statues, scanned from stations."""

from dataclasses import replace

import numpy as np

from regpipe.datasets.simulator import plans, terrain
from regpipe.datasets.simulator.cases import checks
from regpipe.datasets.simulator.cases.case import Draft, in_world
from regpipe.datasets.simulator.sensors import Sensor, ring_lidar, scan, upright
from regpipe.datasets.simulator.solids import Scene, Site, build_scene
from regpipe.datasets.simulator.streets import add_street
from regpipe.datasets.simulator.views import Kind, simulate

_SEEDS = (2 * 10**9, 2**40)  # Far beyond those of any training.
_CROPS = 6  # Tried on one pair of views before another is made.
_MAP_AREAS = (5.0, 20.0)  # Of a map, in those of its scan.
_INDOOR_TOLERANCE, _STREET_TOLERANCE = 0.2, 0.6  # Metres.


def _roughened(site: Site, points: np.ndarray, cell: float) -> np.ndarray:
    """Now and then, a sparser or a noisier scan."""
    if site.chance(0.4):
        points = site.rng.permutation(points)[: round(site.draw_scale(6000, 30_000))]
    if site.chance(0.3):
        points = points + site.rng.normal(0, cell * site.draw(0.03, 0.2), points.shape)
    return points


def _narrowed(site: Site, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two scans cut from opposite sides, so that they share only a band."""
    direction, band = site.rng.normal(size=3) * (1, 1, 0.3), site.draw(0.12, 0.45)
    start = site.draw(0.3, 0.7) * (1 - band)
    low, high = np.quantile(first[::16] @ direction, [start, start + band])
    return first[first @ direction <= high], second[second @ direction >= low]


def _two_views(site: Site, kind: Kind, cell: float, tolerance: float) -> Draft | None:
    views = [in_world(view) for view in simulate(kind, site.count(*_SEEDS))]
    narrow = site.chance(0.5)
    for _ in range(_CROPS if narrow else 1):
        first, second = _narrowed(site, *views) if narrow else views
        first, second = _roughened(site, first, cell), _roughened(site, second, cell)
        if min(len(first), len(second)) >= Draft.fewest_points and checks.locks(
            first, second, cell
        ):
            return Draft(first, second, tolerance, metres=kind != "object")
    return None


def room(site: Site) -> Draft | None:
    return _two_views(site, "room", 0.05, _INDOOR_TOLERANCE)


def street(site: Site) -> Draft | None:
    return _two_views(site, "street", 0.4, _STREET_TOLERANCE)


def statue(site: Site) -> Draft | None:
    return _two_views(site, "object", 0.012, 0.03)


def _locked(first: np.ndarray, second: np.ndarray, cell: float, tolerance: float) -> Draft | None:
    return Draft(first, second, tolerance) if checks.locks(first, second, cell) else None


def _in_room(site: Site, storey: plans.Storey, room: int, sensor: Sensor) -> np.ndarray:
    return in_world(plans.scan_room(site, storey, room, sensor))


def plan(site: Site) -> Draft | None:
    width, depth = site.draw(8, 24), site.draw(6, 14)
    storey = plans.random_storey(site, width, depth)
    sensor, first = plans.tripod_scanner(site), site.count(0, len(storey.rooms) - 1)
    rooms = range(len(storey.rooms))[first : first + site.count(1, 2)]
    seen = np.concatenate([_in_room(site, storey, room, sensor) for room in rooms])
    drawn = storey.plan(np.sqrt(width * depth) * site.draw(0.007, 0.012), site.rng).points
    # A plan without slabs holds the height by its walls' edges alone, which `locks` cannot see.
    return Draft(seen, drawn, _INDOOR_TOLERANCE) if checks.locks(seen, seen, 0.15) else None


def _street(site: Site, length: float = 170.0) -> Scene:
    add_street(site, length)
    return build_scene(site.solids, site.count(0, 2**31))


def _on_street(
    site: Site, scene: Scene, sensor: Sensor, x: float, tilt: float = 0.03
) -> np.ndarray:
    pose = upright(site, (x, site.draw(-2, 2), site.draw(0.8, 2.2)), tilt)
    return in_world(scan(scene, sensor, pose, site.count(0, 2**31)))


def sparse_beams(site: Site) -> Draft | None:
    sparse = replace(ring_lidar(site), rows=16, elevation=(-15.0, 15.0))
    other = ring_lidar(site) if site.chance(0.5) else plans.tripod_scanner(site, 60.0)
    if site.chance(0.3):
        storey = plans.random_storey(site, site.draw(8, 16), site.draw(6, 11))
        room = site.count(0, len(storey.rooms) - 1)
        first, second = (_in_room(site, storey, room, sensor) for sensor in (sparse, other))
        return _locked(first, second, 0.15, _INDOOR_TOLERANCE)
    scene, tilt = _street(site), site.pick((0.03, 0.03, 0.7))  # A rig's side LiDARs look down.
    first = _on_street(site, scene, sparse, site.draw_scale(0.5, 15), tilt)
    return _locked(first, _on_street(site, scene, other, 0), 0.5, _STREET_TOLERANCE)


def scan_in_map(site: Site) -> Draft | None:
    return site.pick((_street_map, _street_map, _building_map, _town_map))(site)


def _street_map(site: Site) -> Draft | None:
    far = site.draw(14, 22)
    length = 2 * far * site.draw(_MAP_AREAS[0], 10)
    scene, mapper = _street(site, length), Sensor(256, 48, 360.0, (-30.0, 30.0), 1.0, far, 0.02)
    stations = np.arange(-length / 2, length / 2, far / 2)
    mapped = np.concatenate([_on_street(site, scene, mapper, x) for x in stations])
    sensor = replace(site.pick((ring_lidar, plans.tripod_scanner))(site), far=far)
    seen = _on_street(site, scene, sensor, length * site.draw(-0.4, 0.4))
    return _locked(seen, checks.cells(mapped, site.draw(0.25, 0.45)), 0.5, _STREET_TOLERANCE)


def _building_map(site: Site) -> Draft | None:
    storey = plans.random_storey(site, site.draw(17, 30), site.draw(11, 17))
    rooms, mapper = len(storey.rooms), Sensor(224, 96, 360.0, (-65.0, 65.0), 0.3, 15.0, 0.008)
    mapped = np.concatenate([_in_room(site, storey, room, mapper) for room in range(rooms)])
    seen = _in_room(site, storey, site.count(0, rooms - 1), plans.tripod_scanner(site, 8.0))
    return _locked(seen, checks.cells(mapped, site.draw(0.08, 0.15)), 0.15, _INDOOR_TOLERANCE)


def _town_map(site: Site) -> Draft | None:
    side = site.draw(50, 80)
    size = side * np.sqrt(site.draw_scale(*_MAP_AREAS))
    town = terrain.random_town(site, size)
    relief = terrain.random_relief(site, size, site.draw_scale(0.01, 0.15))
    mapped = terrain.fly_over(site, town, relief, np.zeros(2), np.full(2, size), 100_000)
    centre = (size - side) * site.rng.uniform(-0.5, 0.5, 2)
    seen = terrain.fly_over(site, town, relief, centre, np.full(2, side), site.count(8000, 30_000))
    return _locked(in_world(seen), in_world(mapped), 1.2, 1.5)


def thinned(site: Site) -> Draft | None:
    """One scan keeps only a few of its points."""
    if not (draft := site.pick((room, room, room, statue, street))(site)):
        return None
    few = site.rng.permutation(draft.first)[: round(site.draw_scale(900, 4000))]
    return replace(draft, first=few, fewest_points=900)
