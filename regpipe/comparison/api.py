"""`compare`: one pass over the source, with the target in memory."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np

from regpipe.comparison.defaults import MIN_SHARE, REACH
from regpipe.comparison.result import Comparison, statistics
from regpipe.comparison.sides import area_vectors
from regpipe.comparison.to_cloud import CloudDistances
from regpipe.comparison.to_mesh import MeshDistances
from regpipe.errors import ConfigError, InputError
from regpipe.geometry.voxels import scattered
from regpipe.io.contents import Contents
from regpipe.io.matrix import as_matrix
from regpipe.io.moved import moved, refusing_degrees
from regpipe.io.scan import load_contents, name_of, open_scan
from regpipe.io.stream import Chunk, Stream
from regpipe.pipeline.search.runner import available_cores

_TOLERANCES = 2.0  # that the default `max_distance` is at least
_STRAYS = 0.001  # the share of the target at each end of an axis that does not count to its size
_SAMPLE = 200_000  # points
_QUEUED = 4  # chunks a thread

Measure = Callable[[np.ndarray], np.ndarray]


def _check(
    tolerance: float | None, min_share: float, max_distance: float | None, threads: int | None
) -> None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise ConfigError(f"the tolerance must be a length above 0, not {tolerance}")
    if not 0 < min_share <= 1:
        raise ConfigError(f"the share to pass must be above 0 and at most 1, not {min_share}")
    if max_distance is not None and not max_distance > (tolerance or 0):
        least = "the tolerance, or no point could fail" if tolerance else "0"
        raise ConfigError(f"the maximum distance must be above {least}; it is {max_distance}")
    if threads is not None and threads < 1:
        raise ConfigError(f"threads must be at least 1, not {threads}")


def _measure_for(target: Contents) -> Measure:
    if target.triangles is None or not target.is_sampled:
        return CloudDistances(target.points)
    with np.errstate(invalid="ignore"):
        areas = np.linalg.norm(area_vectors(target.triangles), axis=1)
    return MeshDistances(target.triangles[np.isfinite(areas) & (areas > 0)])


def _diagonal(points: np.ndarray) -> float:
    low, high = np.quantile(points[scattered(len(points), _SAMPLE)], [_STRAYS, 1 - _STRAYS], axis=0)
    return float(np.linalg.norm(high - low))


def _measured(
    source: Stream, measure: Measure, threads: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Chunk by chunk: which rows have coordinates, those points, and their distances."""

    def work(chunk: Chunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        is_finite = np.logical_and.reduce([np.isfinite(column) for column in chunk.points.T])
        points = np.ascontiguousarray(chunk.points.compress(is_finite, axis=0))
        return is_finite, points, measure(points) if len(points) else np.empty(0)

    chunks = source.chunks()
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(chunks, _QUEUED * threads)):
            yield from pool.map(work, batch)


def compare(
    source: Any,
    target: Any,
    *,
    transform: Any = None,
    tolerance: float | None = None,
    min_share: float = MIN_SHARE,
    max_distance: float | None = None,
    threads: int | None = None,
) -> Comparison:
    """Measure how far each point of `source` lies from `target`, a mesh or a cloud.

    The scans are those that `register` takes. `transform` is a 4x4, or its file, that moves the
    source first. The other options are those of `regpipe compare`.
    """
    _check(tolerance, min_share, max_distance, threads)
    matrix = np.eye(4) if transform is None else as_matrix(transform, "transform")
    name = name_of(source, "source")
    stream = open_scan(source, name, fields=False).mapped(lambda chunk: Chunk(chunk.points, {}))
    stream = moved(refusing_degrees(stream, name), matrix)
    contents = load_contents(target, "target")
    if max_distance is None:
        max_distance = max(REACH * _diagonal(contents.points), _TOLERANCES * (tolerance or 0))

    distances, samples = np.full(stream.size, np.nan, np.float32), []
    start = count = too_far = 0
    measure = _measure_for(contents)
    for is_finite, points, found in _measured(stream, measure, threads or available_cores()):
        is_far = np.abs(found) > max_distance
        found[is_far] = np.nan
        distances[start : start + len(is_finite)][is_finite] = found
        drawn = scattered(len(points), math.ceil(_SAMPLE * len(points) / stream.size))
        samples.append(np.c_[points[drawn], found[drawn]])
        start, count = start + len(is_finite), count + len(points)
        too_far += int(np.count_nonzero(is_far))
    if not count:
        raise InputError(f"{name}: has no points with finite coordinates")

    inside = distances[~np.isnan(distances)]
    return Comparison(
        distances=distances,
        sample=np.concatenate(samples),
        signed=isinstance(measure, MeshDistances),
        unit=contents.unit,
        points=count,
        compared=len(inside),
        too_far=too_far,
        max_distance=float(max_distance),
        tolerance=tolerance and float(tolerance),
        min_share=float(min_share),
        **statistics(inside, tolerance),
    )
