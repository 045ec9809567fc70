"""Feature-match recall's work: describe each fragment once, and match each pair."""

from collections.abc import Sequence

import numpy as np

from regpipe.datasets.pair_lists import ListedPair, PairList
from regpipe.evaluation import metrics
from regpipe.evaluation.tasks import Describe, Match
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Fragment, Record, Survey
from regpipe.pipeline.scan import shared_voxel

_INLIER_VOXELS = 2  # for lists, whose units are unknown. At 3DMatch's 5 cm it is the protocol's.

Fragments = dict[PairList, dict[int, Fragment]]


def scene_voxels(batch: Batch, fragments: Fragments) -> dict[PairList, float]:
    """From all of a scene's fragments, so that every choice of pairs shares their descriptors."""
    if voxel := batch.job.config.voxel_size:
        return dict.fromkeys(fragments, voxel)
    surveys = [(scene, Survey(one)) for scene, own in fragments.items() for one in own.values()]
    voxels: dict[PairList, list[tuple[float, float]]] = {scene: [] for scene in fragments}
    records = batch.run("Measuring", [task for _, task in surveys])
    for (scene, _), record in zip(surveys, records, strict=True):
        if "error" not in record:
            voxels[scene].append((record["voxel"], record["finest"]))
    # Where no fragment can be read, any size will do: describing reports the cause.
    return {scene: shared_voxel(own) if own else 1.0 for scene, own in voxels.items()}


def match_pairs(
    batch: Batch, fragments: Fragments, counts: Sequence[int]
) -> dict[ListedPair, Record]:
    """A `Match` record for each pair that has a reference."""
    posed = {scene: [p for p in scene.pairs if p.reference is not None] for scene in fragments}
    voxels = scene_voxels(batch, {scene: fragments[scene] for scene in posed if posed[scene]})
    matches = {
        pair: Match(
            Describe(fragments[scene][pair.source], max(counts), voxel),
            Describe(fragments[scene][pair.target], max(counts), voxel),
            tuple(np.asarray(pair.reference).ravel().tolist()),
            metrics.INLIER_DISTANCE if scene.is_log else _INLIER_VOXELS * voxel,
            tuple(counts),
        )
        for scene, voxel in voxels.items()
        for pair in posed[scene]
    }
    pending = [match for match in matches.values() if batch.stored(match) is None]
    needed = (end for match in pending for end in (match.source, match.target))
    described = batch.compute(
        "Describing", (end for end in needed if not batch.job.file(end, ".npz").exists())
    )
    failed = {
        match: described[end]
        for match in pending
        for end in (match.source, match.target)
        if "error" in described.get(end, {})
    }
    ready = [match for match in matches.values() if match not in failed]
    records = failed | dict(zip(ready, batch.run("Matching", ready), strict=True))
    return {pair: records[match] for pair, match in matches.items()}
