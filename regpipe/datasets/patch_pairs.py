"""Batches of matching patches, cut afresh from pairs of scans."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regpipe.config import require_positive
from regpipe.datasets.augmentation import crop_apart, degrade, random_warp, random_zoom
from regpipe.datasets.scenes import Scene
from regpipe.datasets.simulated import SimulatedScene, simulated_scene
from regpipe.errors import InputError
from regpipe.geometry.grid import nearest
from regpipe.geometry.patches import PatchConfig, Patches, cut_patches, frames_about, patch_axes
from regpipe.geometry.surface import Surface, build_surface, interest
from regpipe.geometry.transforms import random_rotation, transform_points
from regpipe.geometry.viewpoints import find_viewpoints
from regpipe.geometry.voxels import middle_and_reach, voxel_for_cells, voxel_means

_CELLS = 5000
_SAME_PLACE = 3.0  # voxels: closer patches are no negatives
_ATTEMPTS = 200


@dataclass(frozen=True)
class SamplingConfig:
    pairs: int = 3  # of scans, a step
    matches: int = 48  # from each pair
    simulated_share: float = 0.35  # of the pairs; all of them where there is no data
    simulated_scenes: int = 1200
    jitter: float = 0.8  # voxels: two scans' keypoints never coincide
    cropped_share: float = 0.4
    inside_out_share: float = 0.12  # of the patches, whose axis then points away from the sensor
    rezoomed_share: float = 0.0  # of the pairs, whose voxel is from half to three times the usual
    augment: bool = True  # rescale, warp, thin and add noise, and favour distinctive places
    voxel: float | None = None  # of real scans, in their units; unset, each has its own

    def __post_init__(self) -> None:
        require_positive(self, "pairs", "matches", "simulated_scenes", "voxel")


class Batch(NamedTuple):
    patches: Patches  # B of the first scans, then their B matches
    turns: np.ndarray  # (B,) radians that take a first patch's x and y to its match's
    negatives: np.ndarray  # (B, B) bool
    facing: np.ndarray  # (2B,): 1 where the axis points to the sensor's side


class _Fragment(NamedTuple):
    points: np.ndarray  # float32, from `middle`
    middle: np.ndarray
    voxel: float


class _Matches(NamedTuple):
    first: Patches
    second: Patches
    turns: np.ndarray
    places: np.ndarray
    facing: np.ndarray


type _Prepared = tuple[Scene, dict[int, _Fragment]]


def _fragment(points: np.ndarray, voxel: float | None = None) -> _Fragment:
    middle, reach = middle_and_reach(points)
    voxel = voxel or voxel_for_cells(points, middle, reach, _CELLS)[0]
    # Finer detail than this never reaches a patch, and would only slow every step.
    means = voxel_means(points, middle, voxel / 2.5)[0] * (voxel / 2.5)
    return _Fragment(means.astype(np.float32), middle, voxel)


class PatchPairs:
    """Batch `index` depends on the seed and the index alone, so a resumed run sees the same."""

    def __init__(
        self,
        scenes: list[Scene],
        config: SamplingConfig,
        patch: PatchConfig,
        seed: int,
        first_simulated: int = 0,
    ) -> None:
        self.scenes, self.config, self.patch, self.seed = scenes, config, patch, seed
        self.first_simulated = first_simulated
        # Pairs grow with the square of a room's fragments, but its variety does not.
        sizes = np.array([len({pair.source for pair in scene.pairs}) for scene in scenes]) ** 0.7
        self.chances = sizes / sizes.sum()
        self._prepared: dict[int, _Prepared] = {}

    def __getstate__(self) -> tuple[object, ...]:
        return self.scenes, self.config, self.patch, self.seed, self.first_simulated

    def __setstate__(self, state: tuple) -> None:
        PatchPairs.__init__(self, *state)

    def _prepare(self, number: int) -> _Prepared:
        """A simulated scene's full scans are dropped, since only its fragments are read."""
        if number < len(self.scenes):  # There may be too many real scans to read them all.
            return self.scenes[number], {}
        scene = simulated_scene(self.first_simulated + number - len(self.scenes))
        used = {end for pair in scene.pairs for end in (pair.source, pair.target)}
        fragments = {end: _fragment(scene.load(end)) for end in used if len(scene.load(end)) > 500}
        pairs = [pair for pair in scene.pairs if {pair.source, pair.target} <= fragments.keys()]
        return replace(scene, load=fragments.__getitem__, pairs=pairs), fragments  # type: ignore[arg-type]

    def prepare(self, workers: int) -> None:
        """Simulate all scenes at once, so that processes forked from this one share them."""
        self[0]  # compiles the kernels
        count = (
            self.config.simulated_scenes if self.config.simulated_share or not self.scenes else 0
        )
        numbers = range(len(self.scenes), len(self.scenes) + count)
        with ProcessPoolExecutor(workers) as pool:
            self._prepared |= zip(
                numbers, pool.map(self._prepare, numbers, chunksize=8), strict=True
            )

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, index])
        drawn: list[_Matches] = []
        numbers = []
        for _ in range(_ATTEMPTS * self.config.pairs):
            if self.scenes and rng.random() >= self.config.simulated_share:
                number = int(rng.choice(len(self.scenes), p=self.chances))
            else:
                number = len(self.scenes) + int(rng.integers(self.config.simulated_scenes))
            if matches := self._draw(number, rng):
                drawn.append(matches)
                numbers.append(number)
            if len(drawn) == self.config.pairs:
                return _batch(drawn, np.array(numbers))
        raise InputError("the training pairs do not overlap under their poses")

    def _draw(self, number: int, rng: np.random.Generator) -> _Matches | None:
        if number not in self._prepared:
            self._prepared[number] = self._prepare(number)
        scene, fragments = self._prepared[number]
        if not scene.pairs:
            return None
        pair = scene.pairs[rng.integers(len(scene.pairs))]
        for end in {pair.source, pair.target} - fragments.keys():
            fragments[end] = _fragment(scene.load(end), self.config.voxel)
        source, target = fragments[pair.source], fragments[pair.target]
        # Both scans go into one frame, in voxels, with the target's middle at the origin.
        augment = self.config.augment
        zoom = random_zoom(self.config.rezoomed_share, rng) if augment else 1.0
        warp = random_warp(rng) if augment else np.eye(3)
        warp /= zoom * np.sqrt(source.voxel * target.voxel)
        shift = transform_points(pair.transform, source.middle) - target.middle
        views = [source.points @ (warp @ pair.transform[:3, :3]).T + warp @ shift]
        views.append(target.points @ warp.T)
        origins = [warp @ (pair.transform[:3, 3] - target.middle), warp @ -target.middle]
        if rng.random() < self.config.cropped_share:
            masks = crop_apart(views[0], views[1], rng.uniform(0.2, 0.5), rng)
            views = [view[mask] for view, mask in zip(views, masks, strict=True)]
        if min(map(len, views)) < 500:
            return None
        surfaces = []
        for view in views:
            # Each scan meets the voxel grid at its own angle.
            tilt = random_rotation(rng)
            points = degrade(view, _CELLS // zoom**2, rng) if augment else view
            means = voxel_means(points @ tilt.T, np.zeros(3), 1.0)[0]
            surfaces.append(build_surface(means @ tilt))
        if not scene.sensor_at_origin:
            origins = [find_viewpoints(surface).places[0] for surface in surfaces]
        all_sided = scene.all_sided if isinstance(scene, SimulatedScene) else frozenset()
        sensors = [
            None if end in all_sided else origin
            for end, origin in zip((pair.source, pair.target), origins, strict=True)
        ]
        return self._match(surfaces, sensors, rng)

    def _match(
        self, surfaces: list[Surface], sensors: list[np.ndarray | None], rng: np.random.Generator
    ) -> _Matches | None:
        count = self.config.matches
        first, second = surfaces
        chances = interest(first) if self.config.augment else 1.0
        order = np.argsort(rng.exponential(size=len(first.points)) / chances)[: 16 * count]
        moved = first.points[order] + rng.normal(0, self.config.jitter, (len(order), 3))
        partners = nearest(second.grid, moved, 1.5)
        order, partners = order[partners >= 0][: 2 * count], partners[partners >= 0][: 2 * count]
        centres = [first.points[order], second.points[partners]]
        axes = [
            patch_axes(surface.grid, surface.normals, places, self.patch.radius)
            for surface, places in zip(surfaces, centres, strict=True)
        ]
        # A scan without a sensor comes last, and takes its outside from the one that has.
        for end in sorted((0, 1), key=lambda end: sensors[end] is None):
            sensor = sensors[end]
            towards = axes[1 - end] if sensor is None else sensor - centres[end]
            axes[end] = axes[end] * np.where(np.sum(axes[end] * towards, 1) < 0, -1, 1)[:, None]
        # Where the views disagree on the axis, there is nothing to learn.
        kept = np.flatnonzero(np.sum(axes[0] * axes[1], axis=1) > 0.5)[:count]
        if len(kept) < count:
            return None
        facing = rng.random(count) >= self.config.inside_out_share
        (patches, frames), (other_patches, other_frames) = (
            cut_patches(
                surface.grid,
                surface.normals,
                places[kept],
                frames_about(axis[kept] * np.where(facing, 1, -1)[:, None]),
                self.patch,
            )
            for surface, places, axis in zip(surfaces, centres, axes, strict=True)
        )
        relative = other_frames @ frames.transpose(0, 2, 1)
        turns = np.arctan2(
            relative[:, 1, 0] - relative[:, 0, 1], relative[:, 0, 0] + relative[:, 1, 1]
        )
        return _Matches(patches, other_patches, turns, centres[0][kept], facing)


def _batch(drawn: list[_Matches], scenes: np.ndarray) -> Batch:
    firsts, seconds, turns, places, facing = zip(*drawn, strict=True)
    count = len(turns[0])
    # Two pairs of one room may show the same spot.
    negatives = np.kron(scenes[:, None] != scenes, np.ones((count, count), bool))
    for pair, spots in enumerate(places):
        own = slice(pair * count, (pair + 1) * count)
        negatives[own, own] = np.linalg.norm(spots[:, None] - spots, axis=2) > _SAME_PLACE
    anchors, edges, azimuths = zip(*firsts, *seconds, strict=True)
    return Batch(
        Patches(np.concatenate(anchors), np.concatenate(edges, axis=2), np.concatenate(azimuths)),
        np.concatenate(turns).astype(np.float32),
        negatives,
        np.concatenate(facing * 2).astype(np.float32),
    )
