"""Align whole scenes, shuffled and from random poses, and score the listed pairs from the result.

\b
python benchmarks/multiway.py data/3dmatch
python benchmarks/multiway.py data/3dmatch --scene kitchen --stored --open3d
python benchmarks/multiway.py data/scans --scene bunny --stranger other.ply
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import click
import numpy as np
from peers import fpfh, open3d_described
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree

import regpipe
from regpipe.datasets.benchmark_sets import find_benchmark
from regpipe.datasets.fragments import numbered_files, read_fragment
from regpipe.datasets.pair_lists import PairList
from regpipe.dependencies import import_open3d
from regpipe.evaluation.scoring import missed, score
from regpipe.geometry.transforms import invert
from regpipe.jobs.tasks import Fragment
from regpipe.report.progress import track

_LEAST_OVERLAP = 0.3  # this and the pose graph's options are Open3D's reconstruction system's
_FAR_OFF = 15.0  # degrees, or else five tolerances

Poses = list[np.ndarray | None]
Placed = dict[int, tuple[int, np.ndarray]]  # by fragment: its group, and its pose there


def open3d_multiway(scans: list[np.ndarray], voxel: float) -> Poses:
    """Register all pairs. The scans have no order, so the widest overlaps stand in for odometry."""
    registration = import_open3d().pipelines.registration
    described, reach = [fpfh(scan, voxel) for scan in scans], 1.4 * voxel
    edges, overlaps = {}, np.zeros((len(scans), len(scans)))
    pairs = list(combinations(range(len(scans)), 2))
    for i, j in track(pairs, len(pairs), "Open3D"):
        pose = open3d_described(described[i], described[j], voxel)
        clouds = described[i][0], described[j][0]
        information = registration.get_information_matrix_from_point_clouds(*clouds, reach, pose)
        overlap = information[5, 5] / min(len(cloud.points) for cloud in clouds)
        if overlap >= _LEAST_OVERLAP:
            edges[i, j], overlaps[i, j] = (pose, information), overlap

    groups = connected_components(overlaps, directed=False)[1]
    root = int(np.argmax(groups == np.bincount(groups).argmax()))
    order, parents = breadth_first_order(minimum_spanning_tree(-overlaps), root, directed=False)
    poses = {root: np.eye(4)}
    for i, j in zip(order[1:], parents[order[1:]], strict=True):
        poses[i] = poses[j] @ (edges[i, j][0] if i < j else invert(edges[j, i][0]))
    graph, nodes = registration.PoseGraph(), {scan: node for node, scan in enumerate(poses)}
    graph.nodes.extend([registration.PoseGraphNode(pose) for pose in poses.values()])
    for (i, j), edge in edges.items():
        if i in nodes:
            is_loop = bool(parents[i] != j and parents[j] != i)
            graph.edges.append(registration.PoseGraphEdge(nodes[i], nodes[j], *edge, is_loop))
    registration.global_optimization(
        graph,
        registration.GlobalOptimizationLevenbergMarquardt(),
        registration.GlobalOptimizationConvergenceCriteria(),
        registration.GlobalOptimizationOption(reach, 0.25, 5.0, 0),
    )
    return [graph.nodes[nodes[i]].pose if i in nodes else None for i in range(len(scans))]


def open3d_estimate(scans: list[np.ndarray], voxel: float, sample: int, seed: int) -> float:
    """Seconds for all pairs, scaled up from a sample. It leaves out the pose graph."""
    started = time.perf_counter()
    described = [fpfh(scan, voxel) for scan in scans]
    describing = time.perf_counter() - started
    pairs = np.random.default_rng(seed).permutation(list(combinations(range(len(scans)), 2)))
    for i, j in pairs[:sample]:
        open3d_described(described[i], described[j], voxel)
    registering = time.perf_counter() - started - describing
    return describing + registering * len(pairs) / len(pairs[:sample])


def _scored(scene: PairList, poses: Placed) -> tuple[float, int]:
    """Recall, in which scans of different groups miss, and how many pairs are placed far off."""
    hits, far = [], 0
    for pair in (pair for pair in scene.pairs if not scene.is_consecutive(pair)):
        outcome = missed(scene, pair)
        source, target = poses.get(pair.source), poses.get(pair.target)
        if source and target and source[0] == target[0]:
            estimate = invert(target[1]) @ source[1]
            outcome = score(scene, pair, estimate, lambda number: read_fragment(scene.file(number)))
        if outcome.registered is not None:
            hits.append(outcome.registered)
        if outcome.rmse and outcome.tolerance and outcome.rotation_error:
            far += outcome.rotation_error > _FAR_OFF or outcome.rmse > 5 * outcome.tolerance
    return float(np.mean(hits)), far


def _recall_text(recalls: Sequence[float]) -> str:
    placed, grouped = (
        " / ".join(f"{r:.1%}" for r in half) for half in np.reshape(recalls, (2, -1))
    )
    return f"recall {placed} placed and {grouped} within any group"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--scene", "wanted", multiple=True, help="Only scenes with this in their name.")
@click.option("--seed", default=0, help="Of the order, the poses and the sample.")
@click.option("--stored", is_flag=True, help="No random poses. FPFH needs the sensor's origin.")
@click.option("--stranger", type=click.Path(exists=True, path_type=Path), help="A scan to add.")
@click.option("--workers", type=int, help="regpipe's processes.  [default: threads]")
@click.option("--threads", type=int, help="regpipe's threads.  [default: all cores]")
@click.option("--cache", type=click.Path(path_type=Path), help="So that a stopped run resumes.")
@click.option("--open3d", is_flag=True, help="Open3D's multiway registration in place of regpipe.")
@click.option("--voxel", default=0.05, help="Open3D's voxel size.")
@click.option("--sample", type=int, help="Only estimate Open3D's time, from this many pairs.")
def main(
    folder: Path,
    wanted: tuple[str, ...],
    seed: int,
    stored: bool,
    stranger: Path | None,
    workers: int | None,
    threads: int | None,
    cache: Path | None,
    open3d: bool,
    voxel: float,
    sample: int | None,
) -> None:
    splits, recalls = [find_benchmark(folder, "3dmatch", wanted)], []
    with suppress(regpipe.InputError):
        splits.append(find_benchmark(folder, "3dlomatch", wanted))
    for lists in zip(*splits, strict=True):
        scene = lists[0]
        files = {number: scene.file(number) for number in scene.names}
        files |= (numbered_files(scene.folder) if scene.is_log else {}) | (
            {-1: stranger} if stranger else {}
        )
        numbers = np.random.default_rng(seed).permutation(list(files)).tolist()
        loaded = [Fragment.of(files[n], None if stored else seed).load() for n in numbers]
        scans = [contents.points for contents, _ in loaded]
        if sample:
            seconds = open3d_estimate(scans, voxel, sample, seed)
            click.echo(f"{scene.name}: about {seconds:.0f} s, an estimate from {sample} pairs")
            continue

        started = time.perf_counter()
        if open3d:
            found, count = open3d_multiway(scans, voxel), len(scans) * (len(scans) - 1) // 2
            groups = [0] * len(scans)
        else:
            result = regpipe.align(scans, workers=workers, threads=threads, cache=cache)
            found, count = [scan.group_transform for scan in result.scans], len(result.pairs)
            groups = [scan.group for scan in result.scans]
        seconds = time.perf_counter() - started
        grouped = {
            number: (group, pose @ moved)
            for number, group, pose, (_, moved) in zip(numbers, groups, found, loaded, strict=True)
            if pose is not None
        }
        poses = {number: entry for number, entry in grouped.items() if not entry[0]}
        recall, far = zip(
            *(_scored(pairs, some) for some in (poses, grouped) for pairs in lists), strict=True
        )
        recalls.append(recall)
        click.echo(
            f"{scene.name}: {len(poses.keys() - {-1})} of {len(files.keys() - {-1})} placed, "
            f"{count} pairs, {seconds:.1f} s, {_recall_text(recall)}, "
            f"{sum(far[len(lists) :])} listed pairs far off"
            + f", the stranger is {'PLACED' if -1 in poses else 'left out'}"
            * bool(stranger)
        )
    if len(recalls) > 1:
        click.echo(f"Mean {_recall_text(np.mean(recalls, axis=0).tolist())}")


if __name__ == "__main__":
    main()
