"""Saved maps: the time and memory of `index`, and queries from inside and outside the map.

Usage:
    python benchmarks/maps.py town FOLDER [--share 0.1]
    python benchmarks/maps.py listed FOLDER PAIRS.tsv [--peer N]

`town` simulates that share of a town of 1 km² and 100 million points. `listed` takes a table of
pairs with one target, and times KISS-Matcher with small_gicp on N of them too. Files are kept in
FOLDER. Each step runs in a process of its own, so that its peak memory is known.
"""

import argparse
import csv
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from peers import kiss_matcher_gicp

import regpipe
from regpipe.datasets.simulator import Scene, Sensor, Site, build_scene, scan, spinning_lidar
from regpipe.datasets.simulator.sensors import upright
from regpipe.datasets.simulator.streets import add_street
from regpipe.geometry.transforms import random_pose, rigid, rms_distance, transform_points
from regpipe.geometry.voxels import voxel_means
from regpipe.io import write_points

LENGTH, WIDTH = 200.0, 50.0  # metres, of a plot with one street
PLOTS, POINTS = 100, 1_000_000  # of the whole town, and of a plot
SURVEY = Sensor(1024, 256, 360.0, (-60.0, 50.0), 1.0, 70.0, 0.01)
STATIONS = 20  # on a street
SPACING = 0.08  # metres
QUERIES, TOLERANCE = 30, 0.6


class Query(NamedTuple):
    points: np.ndarray
    truth: np.ndarray | None  # None for a scan from elsewhere
    tolerance: float = TOLERANCE


def street(number: int) -> tuple[Site, Scene, np.ndarray]:
    """A plot's solids, and its place in a town that is a square at any size."""
    site = Site(np.random.default_rng(number), [])
    add_street(site, LENGTH)
    blocks = sorted(np.ndindex(20, 20), key=lambda at: max(at[0] * LENGTH, at[1] * WIDTH))
    corner = np.array([*blocks[number % len(blocks)], 0]) * [LENGTH, WIDTH, 0]
    return site, build_scene(site.solids, number), rigid(np.eye(3), corner)


def write_plot(number: int, path: Path) -> None:
    site, scene, place = street(number)
    parts = []
    for x in np.linspace(-0.47, 0.47, STATIONS) * LENGTH:
        view = scan(scene, SURVEY, upright(site, (x, site.draw(-2, 2), site.draw(2, 4))), number)
        parts.append(transform_points(view.pose, view.points))
    points = np.concatenate(parts)
    points = points[(np.abs(points[:, :2]) < [LENGTH / 2, WIDTH / 2]).all(axis=1)]
    points = voxel_means(points, np.zeros(3), SPACING)[0] * SPACING
    write_points(path, transform_points(place, site.rng.permutation(points)[:POINTS]))


def town_query(number: int, is_inside: bool, rng: np.random.Generator) -> Query:
    site, scene, place = street(number)
    eye = rng.uniform(-0.4, 0.4) * LENGTH, rng.uniform(-2, 2), 1.8
    view = scan(scene, spinning_lidar(noise=0.02), upright(site, eye), number)
    return Query(view.points, place @ view.pose if is_inside else None)


def peak() -> str:
    return f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, np.ndarray]:
    """Its answer, and the seconds of CPU and of wall time."""
    before = np.array([time.process_time(), time.perf_counter()])
    answer = function(*arguments, **options)
    return answer, np.array([time.process_time(), time.perf_counter()]) - before


def index(files: list[Path], saved: Path, threads: int | None) -> None:
    prepared, (cpu, wall) = timed(regpipe.index, files, saved, threads=threads)
    layers = {layer.frame.voxel: layer.keypoints for layer in prepared.saved.layers}
    print(f"index: {prepared.saved.size:,} points in {cpu:.0f} s of CPU, {wall:.0f} s; {peak()}")
    print(f"    {saved.stat().st_size / 1e6:.0f} MB; keypoints by voxel size {layers}")


def search(saved: Path, queries: list[Query], threads: int | None) -> None:
    pipeline, rng = regpipe.Pipeline({"threads": threads}), np.random.default_rng(0)
    target, rows = pipeline.prepare(saved), []
    pipeline.register(queries[0].points, target)  # loads the kernels
    for points, truth, tolerance in queries:
        start = random_pose(rng, 100)
        result, seconds = timed(pipeline.register, transform_points(start, points), target)
        error = np.inf if truth is None else rms_distance(result.transform @ start, truth, points)
        is_aligned = result.verdict == "aligned"
        outcome = [error <= tolerance, error > tolerance, result.verdict == "failed"]
        rows.append([truth is None, *(outcome & np.r_[is_aligned, is_aligned, True]), *seconds])
    table = np.array(rows)
    for is_outside in np.unique(table[:, 0]):
        _, delivered, fooled, failed, cpu, wall = table[table[:, 0] == is_outside].T
        print(
            f"{len(cpu)} scans from {'elsewhere' if is_outside else 'the map'}: "
            f"{delivered.sum():.0f} delivered, {fooled.sum():.0f} fooled, "
            f"{failed.sum():.0f} failed; mean {cpu.mean():.3f} s of CPU, {wall.mean():.3f} s"
        )
    print(f"    {peak()}")


def apart(function: Callable[..., None], *arguments: Any) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        pool.submit(function, *arguments).result()


def town(folder: Path, share: float) -> tuple[list[Path], list[Query]]:
    files = [folder / f"plot{number:03}.laz" for number in range(max(round(share * PLOTS), 1))]
    for number, path in enumerate(files):
        if not path.exists():
            write_plot(number, path)
    rng = np.random.default_rng(0)
    inside = [town_query(number % len(files), True, rng) for number in range(QUERIES)]
    return files, inside + [town_query(10**6 + n, False, rng) for n in range(QUERIES // 2)]


def listed(table: Path) -> tuple[list[Path], list[Query]]:
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    queries = [
        Query(
            regpipe.read_points(table.parent / row["source"]),
            np.array([[row[f"t{i}{j}"] for j in range(4)] for i in range(4)], float),
            float(row["tolerance"]),
        )
        for row in rows
    ]
    return [table.parent / rows[0]["target"]], queries


def peer(file: Path, saved: Path, queries: list[Query]) -> None:
    """At the voxel size that regpipe searches with."""
    pipeline, target, rng = regpipe.Pipeline(), regpipe.read_points(file), np.random.default_rng(0)
    layers, rows = pipeline.prepare(saved).saved, []
    for points, truth, tolerance in queries:
        assert truth is not None
        start, layer = random_pose(rng, 100), layers.layer_for(pipeline.prepare(points).voxel)
        source = transform_points(start, points)
        found, seconds = timed(kiss_matcher_gicp, source, target, layer.frame.voxel)
        rows.append([rms_distance(found @ start, truth, points) <= tolerance, *seconds])
    right, cpu, wall = np.transpose(rows)
    print(f"KISS-Matcher: {right.sum():.0f} of {len(cpu)} right;", end=" ")
    print(f"mean {cpu.mean():.2f} s of CPU, {wall.mean():.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["town", "listed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("pairs", type=Path, nargs="?")
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--peer", type=int, default=0)
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    files, queries = (
        town(given.folder, given.share) if given.kind == "town" else listed(given.pairs)
    )
    saved = given.folder / f"{given.kind}{len(files)}.map"
    if not saved.exists():
        apart(index, files, saved, given.threads)
    apart(search, saved, queries, given.threads)
    if given.peer:
        peer(files[0], saved, queries[:: max(len(queries) // given.peer, 1)][: given.peer])


if __name__ == "__main__":
    main()
