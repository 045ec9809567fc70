"""One call for a set of scans, and the steps that it takes."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from regpipe.alignment.edges import EdgeStore
from regpipe.alignment.inputs import find_scans, is_path, with_stations
from regpipe.alignment.joins import Judge, join_calibration
from regpipe.alignment.merging import Hints, Merger
from regpipe.alignment.nodes import Node, describe, survey
from regpipe.alignment.placements import Scans, assemble, pair_outcomes
from regpipe.alignment.quality import Quality
from regpipe.alignment.reasons import why_apart
from regpipe.alignment.result import Alignment, Placement
from regpipe.alignment.retrieval import similarity
from regpipe.alignment.starts import Starts, find_starts, with_fixed
from regpipe.alignment.units import stated_units
from regpipe.api import pipeline_config
from regpipe.errors import ConfigError, InputError, OutputError, is_out_of_space
from regpipe.io.atomic import PathLike
from regpipe.jobs.batch import Batch, Track, untracked
from regpipe.jobs.cache import held
from regpipe.jobs.workers import DaskWorkers, LocalWorkers, ThreadWorkers, Workers
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.search.runner import available_cores


def merge_nodes(
    batch: Batch, nodes: Sequence[Node], judge: Judge, hints: Hints | None = None
) -> Merger:
    store = EdgeStore(batch, [node.task for node in nodes], [node.coarse for node in nodes])
    similar = similarity([node.descriptors for node in nodes], batch.job.config.seed)
    merger = Merger(store, similar, judge, hints)
    merger.run(batch.track)
    return merger


def align_scans(
    sources: Sequence[Any], batch: Batch, starts: Starts, is_ordered: bool, tolerance: float | None
) -> Alignment:
    """Describe each scan once, merge groups along similar pairs, adjust them, and place one."""
    started, seconds, config = time.perf_counter(), Counter[str](), batch.job.config
    names = [str(s) if is_path(s) else f"scan {index}" for index, s in enumerate(sources)]
    units = stated_units(sources)
    surveyed, starts = survey(batch, sources, names, units.factors), units.inner(starts)
    scans = Scans(describe(batch, surveyed, seconds), surveyed)
    judge, hints = Judge(join_calibration(config)), scans.hints(starts, is_ordered)
    merger = merge_nodes(batch, scans.nodes, judge, hints)
    parts, links = assemble(merger, scans, starts, config)

    groups = {scan: number for number, part in enumerate(parts) for scan in part.transforms}
    placements, fixed = [], scans.fixed(starts)
    for source, name, scan in zip(sources, names, surveyed.originals, strict=True):
        group, part = groups[scan], parts[groups[scan]]
        reason = why_apart(merger, scans, names, scan, len(part.transforms)) if group else ""
        basis = "fixed" if scan in fixed else "pairs" if scan in part.uncertainties else "stored"
        transform = units.outer(part.transforms[scan], scan, part.reference)
        placements.append(Placement(source, name, reason, group, transform, basis))
    uncertainties = [parts[0].uncertainties.get(scan) for scan in surveyed.originals]
    seconds.update(merger.store.stage_seconds)
    return Alignment(
        placements,
        pair_outcomes(merger, scans),
        surveyed.voxel,
        time.perf_counter() - started,
        dict(seconds),
        Quality(links, uncertainties, tolerance, units.name),
        parts[0].reference,
    )


def _workers(config: PipelineConfig, processes: int | None, cluster: str | None) -> Workers:
    if cluster:
        return DaskWorkers(cluster)
    if processes is None:
        return ThreadWorkers(config.threads or available_cores())
    if processes < 1:
        raise ConfigError(f"workers must be above 0, not {processes}")
    return LocalWorkers(processes)


def _listed(scans: Any) -> list[Any]:
    return [scans] if is_path(scans) else list(scans)


def align(
    scans: Iterable[Any] | PathLike,
    *,
    init: Any = None,
    fixed: Any = (),
    ordered: bool = False,
    tolerance: float | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    track: Track = untracked,
    **options: Any,
) -> Alignment:
    """Find each scan's pose in the frame of the first one that can be placed.

    `scans` is a folder, or a list of what `register` takes, in any order. `init` is "stored", a
    trajectory's file, or a 4x4 or None for each scan. `fixed` lists scans, or their indices, that
    stay where they are. `ordered` says that each scan overlaps the next.

    The work runs on threads, or in `workers` processes, or on the Dask scheduler at `cluster`. A
    later call resumes from the `cache` folder, if one is given. `options` are the settings of
    `register`, such as `effort`.
    """
    fixed, _ = find_scans(_listed(fixed))
    sources = with_stations(with_fixed(find_scans(_listed(scans))[0], fixed))
    if not sources:
        raise InputError("there are no scans to align")
    if cluster and not cache:
        raise ConfigError("a cluster needs a cache folder that all its workers can see")
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise ConfigError(f"the tolerance must be a length above 0, not {tolerance}")
    settings, starts = pipeline_config(**options), find_starts(sources, init, fixed)
    if settings.motion == "similarity":
        raise ConfigError("align finds no scale: use `register --motion similarity` on each scan")

    def run(cache: PathLike | None) -> Alignment:
        with ExitStack() as stack:
            folder = Path(cache or stack.enter_context(TemporaryDirectory(prefix="regpipe-")))
            stack.callback(held.cache_clear)
            pool = stack.enter_context(closing(_workers(settings, workers, cluster)))
            batch = Batch(settings, folder, pool, track)
            return align_scans(sources, batch, starts, ordered, tolerance and float(tolerance))

    try:
        return run(cache)
    except OutputError as error:
        if cluster or not cache or not is_out_of_space(error):
            raise
    return run(None)  # A cache only lets a later call resume.
