"""What a scanner makes of a whole shape, and shapes that belong to no class."""

import numpy as np
from scipy.spatial.transform import Rotation

from regpipe.geometry.sampling import KernelSearch
from regpipe.shapes.data.shape_set import TO_Y_UP, draw, fair_sample, in_unit_ball

# Lengths are in units of the shape's radius.
_PIXELS = 10  # across the radius, for 1,024 points: few enough that a surface leaves no gaps
_DEPTH = 0.12  # behind a pixel's nearest point, up to which others are seen too
_VIEWS = 1, 1, 2, 3, 5  # a walk around the shape takes several
_RISE = 0.05, 0.9  # radians that the sensor looks down
_HOLES, _HOLE_RADIUS = 3, 0.35  # at most
_FLOOR_CUT = 0.08  # at most, lost along with the floor
_NOISE = 0.002, 0.02
_TILT = 0.04  # radians, a standard deviation
_CLUTTER, _CLUTTER_SPREAD = 0.04, 0.08  # the largest share of stray points, and their distance
_LEAST_SHARE = 0.2  # of the points; a scan that would keep fewer keeps all
_NEIGHBOURS = 5  # between which a new point is put
_VOLUME_EVERY = 10  # of the strangers, one in so many is no surface at all


def _visible(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which points a distant sensor sees, from a random heading."""
    heading, rise = rng.uniform(0, 2 * np.pi), rng.uniform(*_RISE)
    right = np.array([np.cos(heading), 0, np.sin(heading)])
    ahead = np.array([-right[2] * np.cos(rise), -np.sin(rise), right[0] * np.cos(rise)])
    up = np.array([-right[2] * np.sin(rise), np.cos(rise), right[0] * np.sin(rise)])
    side = 2 * _PIXELS + 1
    column, row = ((np.stack([right, up]) @ points.T + 1) * _PIXELS).astype(int).clip(0, side - 1)
    pixels, depths = row * side + column, points @ ahead
    nearest = np.full(side * side, np.inf)
    np.minimum.at(nearest, pixels, depths)
    return depths <= nearest[pixels] + _DEPTH


def _filled(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """With new points between neighbours. Repeats would be a cue that real scans lack."""
    if len(points) == count:
        return points
    starts = points[rng.integers(len(points), size=count - len(points))]
    near = KernelSearch().nearest(points[None], starts[None], min(_NEIGHBOURS, len(points)))[0]
    ends = points[near[np.arange(len(near)), rng.integers(1, near.shape[1], size=len(near))]]
    return np.vstack([points, starts + rng.uniform(0.3, 0.7, (len(near), 1)) * (ends - starts)])


def scanned(shape: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many points of an (N, 3) shape with y up: seen from some sides only, with holes, noise
    and strays, and from any heading."""
    shape = in_unit_ball(shape)
    kept = np.any([_visible(shape, rng) for _ in range(_VIEWS[rng.integers(len(_VIEWS))])], axis=0)
    for centre in shape[rng.integers(len(shape), size=rng.integers(_HOLES + 1))]:
        kept &= np.square(shape - centre).sum(1) > rng.uniform(0, _HOLE_RADIUS) ** 2
    kept &= shape[:, 1] >= shape[:, 1].min() + rng.uniform(-_FLOOR_CUT, _FLOOR_CUT)
    if kept.sum() < max(_LEAST_SHARE * len(shape), _NEIGHBOURS):
        kept[:] = True
    points = _filled(shape[kept], len(shape), rng)[rng.permutation(len(shape))]
    noise = np.full((len(points), 1), np.exp(rng.uniform(*np.log(_NOISE))))
    noise[rng.random(len(points)) < rng.uniform(-_CLUTTER, _CLUTTER)] = _CLUTTER_SPREAD
    angles = rng.uniform(0, 2 * np.pi), *rng.normal(0, _TILT, 2)
    turn = Rotation.from_euler("yxz", angles).as_matrix()
    return in_unit_ball((points + noise * rng.standard_normal(points.shape)) @ turn)


def strangers(seeds: range, count: int) -> np.ndarray:
    """(S, count, 3) shapes with y up: rooms, streets, machined parts, lumps and filled volumes."""
    from regpipe.shapes.data.simulated import simulated_scan

    shapes = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        if seed % _VOLUME_EVERY:
            points = simulated_scan(seed, 1, noise=rng.uniform(0, 0.5)).points @ TO_Y_UP["z"]
        else:
            fill = rng.standard_normal if rng.random() < 0.5 else rng.random
            points = fill((count, 3)) * rng.uniform(0.3, 1, 3)
        kept = fair_sample(points, count, "a simulated scan")
        shapes.append(in_unit_ball(points[kept[draw(len(kept), count, ordered=True)]]))
    return np.stack(shapes)
