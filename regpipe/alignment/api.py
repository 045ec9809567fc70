"""One call for a set of scans, and the steps that it takes."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from regpipe.alignment.edges import EdgeStore
from regpipe.alignment.inputs import find_scans, is_path
from regpipe.alignment.joins import Judge, join_calibration
from regpipe.alignment.merging import Merger
from regpipe.alignment.nodes import Node, describe, survey
from regpipe.alignment.placements import pair_outcomes, placements
from regpipe.alignment.result import Alignment
from regpipe.alignment.retrieval import similarity
from regpipe.api import pipeline_config
from regpipe.errors import ConfigError, InputError, OutputError, is_out_of_space
from regpipe.io.atomic import PathLike
from regpipe.jobs.batch import Batch, Track, untracked
from regpipe.jobs.cache import held
from regpipe.jobs.workers import DaskWorkers, LocalWorkers, ThreadWorkers, Workers
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.search.runner import available_cores


def merge_nodes(batch: Batch, nodes: Sequence[Node], judge: Judge) -> Merger:
    store = EdgeStore(batch, [node.task for node in nodes], [node.coarse for node in nodes])
    similar = similarity([node.descriptors for node in nodes], batch.job.config.seed)
    merger = Merger(store, similar, judge)
    merger.run(batch.track)
    return merger


def align_scans(sources: Sequence[Any], batch: Batch) -> Alignment:
    """Describe each scan once, merge groups along similar pairs, and place the largest group."""
    started, seconds = time.perf_counter(), Counter[str]()
    names = [str(s) if is_path(s) else f"scan {index}" for index, s in enumerate(sources)]
    surveyed = survey(batch, sources, names)
    nodes = describe(batch, surveyed, seconds)
    merger = merge_nodes(batch, nodes, Judge(join_calibration(batch.job.config)))
    scans = placements(merger, nodes, surveyed, sources, names)
    pairs = pair_outcomes(merger, nodes, surveyed)
    seconds.update(merger.store.stage_seconds)
    return Alignment(scans, pairs, surveyed.voxel, time.perf_counter() - started, dict(seconds))


def _workers(config: PipelineConfig, processes: int | None, cluster: str | None) -> Workers:
    if cluster:
        return DaskWorkers(cluster)
    if processes is None:
        return ThreadWorkers(config.threads or available_cores())
    if processes < 1:
        raise ConfigError(f"workers must be above 0, not {processes}")
    return LocalWorkers(processes)


def align(
    scans: Iterable[Any] | PathLike,
    *,
    cache: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    track: Track = untracked,
    **options: Any,
) -> Alignment:
    """Find each scan's pose in the frame of the first one that can be placed.

    `scans` is a folder, or a list of what `register` takes, in any order. The work runs on threads,
    or in `workers` processes, or on the Dask scheduler at `cluster`. A later call resumes from the
    `cache` folder, if one is given. `options` are the settings of `register`, such as `effort`.
    """
    sources, _ = find_scans([scans] if is_path(scans) else list(scans))  # type: ignore[arg-type]
    if not sources:
        raise InputError("there are no scans to align")
    if cluster and not cache:
        raise ConfigError("a cluster needs a cache folder that all its workers can see")
    settings = pipeline_config(**options)

    def run(cache: PathLike | None) -> Alignment:
        with ExitStack() as stack:
            folder = Path(cache or stack.enter_context(TemporaryDirectory(prefix="regpipe-")))
            stack.callback(held.cache_clear)
            pool = stack.enter_context(closing(_workers(settings, workers, cluster)))
            return align_scans(sources, Batch(settings, folder, pool, track))

    try:
        return run(cache)
    except OutputError as error:
        if cluster or not cache or not is_out_of_space(error):
            raise
    return run(None)  # A cache only lets a later call resume.
