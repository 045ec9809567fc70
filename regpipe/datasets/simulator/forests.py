"""Forests, in metres. Foliage is clumps that scatter returns and shade what lies beyond them."""

from typing import NamedTuple

import numpy as np

from regpipe.datasets.simulator.sensors import View
from regpipe.datasets.simulator.solids import Site
from regpipe.datasets.simulator.terrain import Relief, from_above, random_relief

_CLUMPS = 60  # A tree.
_COLUMN = 1.5  # Width of the columns within which clumps shade each other.


class Forest(NamedTuple):
    stems: np.ndarray  # (T, 6): x, y, height, radius, and lean along x and y
    clumps: np.ndarray  # (C, 4): centre and standard deviation
    above: np.ndarray  # (C,): clumps over each one in its column
    below: np.ndarray  # (C,)
    columns: np.ndarray  # (C,), sorted
    relief: Relief


def random_forest(site: Site, size: float) -> Forest:
    """A square stand centred on the origin, with gaps, shrubs, and cones or round crowns."""
    rng, pitch = site.rng, site.draw(3.5, 8)
    steps = np.arange(-size / 2, size / 2, pitch)
    spots = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    spots += rng.normal(0, 0.4 * pitch, spots.shape)
    vigour = random_relief(site, size / 2, 1).drape(np.pad(spots, ((0, 0), (0, 1))))[:, 2]
    vigour = vigour / vigour.std() + rng.normal(0, 0.8, len(spots))
    kept = vigour > np.quantile(vigour, site.draw(0.05, 0.4))
    spots, count = spots[kept], int(kept.sum())
    tall = site.draw(12, 28)
    heights = tall * np.exp(0.12 * vigour[kept] + rng.normal(0, 0.12, count))
    heights *= np.where(rng.random(count) < site.draw(0.05, 0.3), rng.uniform(0.1, 0.5, count), 1)
    leans = rng.normal(0, 0.04, (count, 2))
    stems = np.column_stack([spots, heights, heights * rng.uniform(0.006, 0.014, count), leans])

    shape = count, _CLUMPS
    widths = pitch * np.sqrt(heights / tall) * rng.uniform(0.35, 0.7, count)
    depth, angles = rng.random(shape) ** 0.8, rng.uniform(0, 2 * np.pi, shape)
    conifers = rng.random((count, 1)) < site.draw(-0.3, 1.3)
    outline = np.where(conifers, depth, np.sqrt(1 - (1.6 * depth - 1) ** 2))
    out = widths[:, None] * outline * rng.random(shape) ** 0.25
    z = heights[:, None] * (1 - depth * rng.uniform(0.3, 0.7, (count, 1)))
    x = spots[:, :1] + leans[:, :1] * z + out * np.cos(angles)
    y = spots[:, 1:] + leans[:, 1:] * z + out * np.sin(angles)
    spread = widths[:, None] * rng.uniform(0.06, 0.16, shape)
    clumps = np.stack([x, y, z, spread], axis=2).reshape(-1, 4)
    clumps = clumps[np.lexsort((clumps[:, 2], _columns(clumps)))]
    columns, rank = _columns(clumps), np.arange(len(clumps))
    above = np.searchsorted(columns, columns, "right") - 1 - rank
    below = rank - np.searchsorted(columns, columns)
    relief = random_relief(site, max(size, 80), site.draw_scale(0.02, 0.25))
    return Forest(stems, clumps, above, below, columns, relief)


def _columns(points: np.ndarray) -> np.ndarray:
    return np.floor(points[:, :2] / _COLUMN).astype(np.int64) @ np.array([1, 1 << 20])


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.repeat(np.arange(len(weights)), rng.multinomial(count, weights / weights.sum()))


def _foliage(
    forest: Forest, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    clumps = forest.clumps[_draw(weights * forest.clumps[:, 3], count, rng)]
    return clumps[:, :3] + clumps[:, 3:] * rng.standard_normal((len(clumps), 3)) * (1, 1, 0.7)


def _finish(site: Site, forest: Forest, pieces: list[np.ndarray], noise: float) -> View:
    points = site.rng.permutation(np.concatenate(pieces))
    return from_above(forest.relief.drape(points + site.rng.normal(0, noise, points.shape)))


def scan_from_air(
    site: Site, forest: Forest, centre: np.ndarray, size: np.ndarray, count: int
) -> View:
    """Up to `count` returns from a rectangle: the tops of crowns, and the ground in gaps."""
    rng, opacity, floor_share = site.rng, site.draw(0.25, 0.9), site.draw(0.15, 0.5)
    inside = np.all(np.abs(forest.clumps[:, :2] - centre) < size / 2, axis=1)
    light = inside * np.exp(-opacity * forest.above)
    crowns = _foliage(forest, light, int(count * (1 - floor_share)), rng)
    floor = np.zeros((int(count * floor_share), 3))
    floor[:, :2] = centre + size * rng.uniform(-0.5, 0.5, (len(floor), 2))
    columns = _columns(floor)
    cover = np.searchsorted(forest.columns, columns, "right") - np.searchsorted(
        forest.columns, columns
    )
    floor = floor[rng.random(len(floor)) < np.exp(-0.5 * opacity * cover)]
    return _finish(site, forest, [crowns, floor], site.draw(0.02, 0.1))


def scan_from_ground(
    site: Site, forest: Forest, centre: np.ndarray, radius: float, count: int
) -> View:
    """About `count` returns from a plot, by one to four stations: stems, ground and low foliage.

    Its origin is overhead too, since only "up" gives a side to foliage that both sensors agree on.
    """
    rng, stations, pieces = site.rng, site.count(1, 4), []
    opacity, each = site.draw(0.05, 0.35), count // stations

    def nearness(places: np.ndarray, station: np.ndarray) -> np.ndarray:
        inside = np.linalg.norm(places[:, :2] - centre, axis=1) < radius
        return (inside + 1e-6) / (np.sum((places[:, :2] - station) ** 2, 1) + (radius / 3) ** 2)

    for station in centre + radius * rng.uniform(-0.45, 0.45, (stations, 2)):
        light = nearness(forest.clumps, station) * np.exp(-opacity * forest.below)
        pieces.append(_foliage(forest, light, each // 2, rng))
        weights = nearness(forest.stems, station) * forest.stems[:, 2] * forest.stems[:, 3]
        stems = forest.stems[_draw(weights, each // 5, rng)]
        share, towards = 0.8 * rng.random(len(stems)) ** 1.5, station - stems[:, :2]
        angles = np.arctan2(towards[:, 1], towards[:, 0]) + np.arcsin(
            rng.uniform(-1, 1, len(stems))
        )
        z, around = share * stems[:, 2], np.column_stack([np.cos(angles), np.sin(angles)])
        bark = (
            stems[:, :2] + stems[:, 4:] * z[:, None] + around * stems[:, 3:4] * (1 - share[:, None])
        )
        pieces.append(np.column_stack([bark, z]))
        floor = np.pad(centre + radius * rng.uniform(-1, 1, (each, 2)), ((0, 0), (0, 1)))
        chances = nearness(floor, station)
        pieces.append(floor[rng.random(each) < 0.3 * chances / chances.mean()])
    return _finish(site, forest, pieces, site.draw(0.005, 0.04))
