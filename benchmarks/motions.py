"""Recall and verdicts with an unknown scale, or with `--motion level` from a random heading.

python benchmarks/motions.py data/3dmatch --every 10 --open3d
python benchmarks/motions.py data/airborne --motion level
"""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import regpipe
from regpipe.datasets.benchmark_sets import find_benchmark, subsample
from regpipe.datasets.fragments import read_fragment
from regpipe.dependencies import import_open3d
from regpipe.geometry.motion_model import about_z
from regpipe.geometry.transforms import random_pose, rigid, rms_distance, transform_points
from regpipe.report.progress import track

_LOG_TOLERANCE = 0.2  # metres, over the source's points that have a partner
_SCALES = 1e-3, 1e3

Method = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, bool]]


def _regpipe(motion: str, threads: int | None) -> Method:
    def run(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, bool]:
        result = regpipe.register(source, target, motion=motion, threads=threads)
        return result.transform, result.verdict == "aligned"

    return run


def _open3d(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, bool]:
    """FPFH at each scan's own voxel size, as regpipe derives it, then RANSAC with scaling."""
    o3d = import_open3d()
    registration, search = o3d.pipelines.registration, o3d.geometry.KDTreeSearchParamHybrid
    clouds, features = [], []
    for points in (source, target):
        voxel = regpipe.Pipeline().prepare(points).voxel
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)).voxel_down_sample(voxel)
        cloud.estimate_normals(search(2 * voxel, 30))
        cloud.orient_normals_towards_camera_location(cloud.get_center())
        clouds.append(cloud)
        features.append(registration.compute_fpfh_feature(cloud, search(5 * voxel, 100)))
    found = registration.registration_ransac_based_on_feature_matching(
        *clouds,
        *features,
        True,
        1.5 * voxel,
        registration.TransformationEstimationPointToPoint(with_scaling=True),
        3,
        [registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel)],
        registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    return np.array(found.transformation), False


def _move(motion: str, reach: float, rng: np.random.Generator) -> np.ndarray:
    if motion == "level":
        return rigid(about_z(rng.uniform(0, 2 * np.pi)), rng.uniform(-reach, reach, 3))
    scale = np.exp(rng.uniform(*np.log(_SCALES))) if motion == "similarity" else 1
    return np.diag([scale, scale, scale, 1]) @ random_pose(rng, reach)


def _shared(source: np.ndarray, target: np.ndarray, truth: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    gaps = KDTree(target).query(transform_points(truth, source), distance_upper_bound=0.05)[0]
    return source[np.isfinite(gaps)]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--motion", type=click.Choice(["similarity", "level"]), default="similarity")
@click.option("--every", type=click.IntRange(min=1), default=1)
@click.option("--scene", multiple=True)
@click.option("--open3d", is_flag=True, help="Also run Open3D's RANSAC with scaling.")
@click.option("--threads", type=click.IntRange(min=1))
def main(
    folder: Path, motion: str, every: int, scene: tuple[str, ...], open3d: bool, threads: int | None
) -> None:
    scenes = subsample(find_benchmark(folder, scenes=scene), every, True)
    methods = {name: (name, _regpipe(name, threads)) for name in ("rigid", motion)}
    methods |= {"Open3D": (motion, _open3d)} if open3d else {}
    pairs = [(one, pair) for one in scenes for pair in one.pairs]
    rows: dict[str, list[tuple[bool, bool, float]]] = {name: [] for name in methods}
    for number, (one, pair) in enumerate(track(pairs, len(pairs), "Registering")):
        source, target = (read_fragment(one.file(end)) for end in (pair.source, pair.target))
        truth = np.asarray(pair.reference)
        scored = _shared(source, target, truth) if one.is_log else source
        for name, (kind, method) in methods.items():
            move = _move(kind, np.ptp(source, axis=0).max(), np.random.default_rng(number))
            moved, started = transform_points(move, source), time.perf_counter()
            found, is_aligned = method(moved, target)
            seconds = time.perf_counter() - started
            is_right = rms_distance(found @ move, truth, scored) < (
                pair.tolerance or _LOG_TOLERANCE
            )
            rows[name].append((is_right, is_aligned, seconds))
    click.echo("| Method | Pairs | Right | `aligned` | Of them wrong | Median (ms) | Mean (ms) |")
    click.echo("|---|--:|--:|--:|--:|--:|--:|")
    for name, table in rows.items():
        right, aligned, times = map(np.array, zip(*table, strict=True))
        counts = f"{len(right)} | {right.sum()} | {aligned.sum()} | {(aligned & ~right).sum()}"
        click.echo(
            f"| {name} | {counts} | {1e3 * np.median(times):.0f} | {1e3 * times.mean():.0f} |"
        )


if __name__ == "__main__":
    main()
