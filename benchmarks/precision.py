"""How exact `register` is beside small_gicp, and whether its own figures are true.

python benchmarks/precision.py --scans FOLDER --pairs pairs.tsv

An error is the RMS distance of the source's points from their true places. regpipe starts from
the pose that the pair comes in. small_gicp starts half a voxel from the truth, runs from coarse
to fine and last on all points, and is scored at its best level. It gets a mesh as regpipe's
sample of it. Times are CPU seconds on one thread, without reading; small_gicp's are of all levels.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.spatial import KDTree

import regpipe
from regpipe.datasets import simulator
from regpipe.datasets.pair_lists import read_pair_list
from regpipe.datasets.simulator import Sensor, look_at
from regpipe.dependencies import needs_extra
from regpipe.geometry.transforms import invert, random_pose, rigid, rms_distance, transform_points
from regpipe.io import load_scan, read_cloud
from regpipe.io.formats import FORMATS
from regpipe.report.tables import markdown_table

VOXEL = 0.05  # small_gicp's limits are in metres, so scans are scaled to this voxel size
LEVELS = 2, 1, 1 / 2, 1 / 4, 1 / 8, None  # voxels between its points; last, all points
REACH, LEAST_REACH = 2.0, 0.5  # of its matches: in spacings of a level, and in voxels
START = 0.5  # voxels from the truth
EPSILON = 1e-6  # of its last step: the default of 1 mm would stop it early
HONEST = 3.0  # uncertainties that the true error may be


class Setup(NamedTuple):
    scene: simulator.Kind
    sensor: Sensor
    poses: list[np.ndarray]


class Pair(NamedTuple):
    name: str
    source: np.ndarray
    target: Any  # points, or a mesh
    truth: np.ndarray
    deviations: np.ndarray | None = None  # of the source's points from the true surface


def stations(apart: float, height: float) -> list[np.ndarray]:
    return [rigid(np.eye(3), np.array([x, x / 4, height])) for x in (-apart / 2, apart / 2)]


LASER = Setup("room", Sensor(1024, 384, 360, (-60, 60), 0.3, 20, 0.002), stations(0.8, 1.9))
SENSORS = {
    "laser scanner": LASER._replace(sensor=replace(LASER.sensor, columns=512, rows=192)),
    "64-beam LiDAR": Setup("street", simulator.spinning_lidar(64, noise=0.02), stations(4, 1.8)),
    "16-beam LiDAR": Setup("street", simulator.spinning_lidar(16, noise=0.02), stations(2, 1.2)),
    "depth camera": Setup(
        "room",
        simulator.depth_camera(noise=0.001, noise_growth=0.0015),
        [look_at((0, y, 1.8), (2, 1.5 + y, 0.5)) for y in (-0.2, 0.2)],
    ),
    "close-range scanner": Setup(
        "object",
        Sensor(272, 272, 24, (-12, 12), 0.1, 5, 0.001, grazing=0.2),
        [look_at((2.5, y, 0.8), (0, 0, 0)) for y in (-0.7, 0.7)],
    ),
}


def displaced(name: str, source: np.ndarray, target: np.ndarray, seed: int) -> Pair:
    """From two scans in one frame."""
    pose = random_pose(np.random.default_rng(seed), float(source.std(axis=0).max()))
    return Pair(name, transform_points(pose, source), target, invert(pose))


def simulated(setup: Setup, seed: int) -> Pair:
    scene = simulator.random_scene(setup.scene, seed)
    scene.styles[:, 2] = 0  # Without bumps, a ray's incidence is known exactly.
    views = [
        simulator.scan(scene, setup.sensor, p, 2 * seed + i) for i, p in enumerate(setup.poses)
    ]
    source, target = (transform_points(view.pose, view.points) for view in views)
    eye, ranges = setup.poses[0][:3, 3], np.linalg.norm(views[0].points, axis=1)
    rays = (source - eye) / ranges[:, None]
    hits, cosines = simulator.cast_rays(scene, eye, rays, setup.sensor.far)
    deviations = np.where(cosines > 0, np.linalg.norm(source - hits, axis=1) * cosines, np.nan)
    return displaced(f"{setup.scene} {seed}", source, target, seed)._replace(deviations=deviations)


def halves(folders: Iterable[Path]) -> Iterator[Pair]:
    """Each scan's points dealt at random into two."""
    for path in (p for folder in folders for p in sorted(folder.iterdir())):
        if path.suffix.lower() in FORMATS and path.stem != "pairs":
            points = np.random.default_rng(0).permutation(load_scan(path))
            points -= np.median(points, axis=0)
            yield displaced(path.name, points[::2].copy(), points[1::2].copy(), 0)


def listed(path: Path | None) -> Iterator[Pair]:
    if path is None:
        return
    scans = read_pair_list(path)
    for pair in scans.pairs:
        if pair.reference is not None:
            source, target = scans.file(pair.source), scans.file(pair.target)
            yield Pair(source.name, load_scan(source), read_cloud(target), pair.reference)


def gicp_levels(
    source: np.ndarray, target: np.ndarray, start: np.ndarray, voxel: float
) -> Iterator[np.ndarray]:
    """The pose after each of `LEVELS`."""
    with needs_extra("peers"):
        import small_gicp

    def prepared(points: np.ndarray, level: float | None) -> tuple[Any, Any]:
        if level:
            return small_gicp.preprocess_points(points, level * VOXEL)
        cloud = small_gicp.PointCloud(points)
        tree = small_gicp.KdTree(cloud)
        small_gicp.estimate_covariances(cloud, tree)
        return cloud, tree

    scale = VOXEL / voxel
    to_working = rigid(scale * np.eye(3), -scale * np.median(target, axis=0))
    source, target = (
        transform_points(to_working @ start, source),
        transform_points(to_working, target),
    )
    pose = np.eye(4)
    for level in LEVELS:
        (moving, _), (fixed, tree) = prepared(source, level), prepared(target, level)
        pose = small_gicp.align(
            fixed,
            moving,
            tree,
            pose,
            max_correspondence_distance=max(REACH * (level or 0), LEAST_REACH) * VOXEL,
            rotation_epsilon=EPSILON,
            translation_epsilon=EPSILON,
        ).T_target_source
        yield np.linalg.inv(to_working) @ pose @ to_working @ start


def beside_gicp(pair: Pair) -> list[str]:
    started = time.process_time()
    result = regpipe.register(pair.source, pair.target, threads=1)
    seconds, target = time.process_time() - started, load_scan(pair.target)
    start = rigid(np.eye(3), np.full(3, START * result.voxel_size / np.sqrt(3))) @ pair.truth
    started = time.process_time()
    poses = list(gicp_levels(pair.source, target, start, result.voxel_size))
    peer_seconds = time.process_time() - started
    error, *errors = (rms_distance(p, pair.truth, pair.source) for p in [result.transform, *poses])
    level = LEVELS[int(np.argmin(errors))]
    figures = [result.rmse, error, min(errors), error / min(errors)]
    times = [seconds, peer_seconds, seconds / peer_seconds]
    return [
        *(pair.name, f"{len(pair.source):,}", result.verdict.value),
        *(f"{value:.3g}" for value in figures),
        f"{level:g}" if level else "all",
        *(f"{value:.2f}" for value in times),
    ]


def honesty(name: str, count: int) -> list[str]:
    """Over the pairs that are called aligned, rightly or not."""
    errors, residuals = [], []
    for seed in range(count):
        pair = simulated(SENSORS[name], seed)
        result = regpipe.register(pair.source, pair.target, threads=1)
        if result.verdict == "aligned" and pair.deviations is not None:
            errors.append(rms_distance(result.transform, pair.truth, pair.source))
            errors[-1] /= result.uncertainty
            placed = transform_points(pair.truth, pair.source)
            gaps = KDTree(pair.target).query(placed, distance_upper_bound=result.voxel_size)[0]
            exact = np.sqrt(np.nanmean(pair.deviations[np.isfinite(gaps)] ** 2))
            residuals.append(result.rmse / exact)
    row = [name, f"{len(errors)} of {count}"]
    if not errors:
        return row
    figures = [np.median(errors), max(errors), *np.quantile(residuals, [0.5, 0, 1])]
    return [*row, f"{np.mean(np.array(errors) <= HONEST):.0%}", *(f"{v:.2f}" for v in figures)]


@click.command()
@click.option(
    "--scans",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder of real scans, each to be split in two.",
)
@click.option(
    "--pairs",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A list of scans and meshes with exact poses.",
)
@click.option("--laser", default=10, help="Simulated pairs beside small_gicp.")
@click.option("--seeds", default=40, help="Simulated pairs of each sensor.")
@click.option("--sensor", type=click.Choice(list(SENSORS)), multiple=True, help="[default: all]")
@click.option("--most", default=12, help="Pairs from the scans, and from the list.")
def main(
    scans: tuple[Path, ...],
    pairs: Path | None,
    laser: int,
    seeds: int,
    sensor: tuple[str, ...],
    most: int,
) -> None:
    for first in [simulated(SENSORS["laser scanner"], 0), *islice(listed(pairs), 1)]:
        regpipe.register(first.source, first.target, threads=1)  # loads libraries and kernels
    sets = {
        "Simulated laser scans": (simulated(LASER, seed) for seed in range(laser)),
        "Real scans split in two": islice(halves(scans), most),
        "Scans against meshes": islice(listed(pairs), most),
    }
    columns = ["Points", "Verdict", "rmse", "Error", "small_gicp", "Ratio", "Its best level"]
    for title, chosen in sets.items():
        if rows := [beside_gicp(pair) for pair in chosen]:
            table = markdown_table([title, *columns, "Seconds", "small_gicp", "Ratio"], rows)
            print(table, end="\n\n", flush=True)
    columns = ["Sensor", "Aligned", f"Within {HONEST:g} uncertainties", "Error / uncertainty"]
    columns += ["Highest", "rmse / exact", "Lowest", "Highest"]
    print(markdown_table(columns, (honesty(name, seeds) for name in sensor or SENSORS)))


if __name__ == "__main__":
    main()
