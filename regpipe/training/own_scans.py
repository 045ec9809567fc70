"""Training scenes from a user's own scans, whose poses need not be known."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from regpipe.alignment.inputs import find_scans
from regpipe.alignment.retrieval import similarity
from regpipe.datasets.benchmark_sets import find_lists
from regpipe.datasets.fragments import read_numbered
from regpipe.datasets.pair_lists import ListedPair, PairList, read_pair_list
from regpipe.datasets.scenes import Pair, Scene
from regpipe.errors import InputError
from regpipe.evaluation.feature_match import scene_voxels
from regpipe.evaluation.tasks import Describe, Register
from regpipe.geometry.transforms import invert
from regpipe.io.npz import read_arrays
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Fragment
from regpipe.jobs.workers import ThreadWorkers
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.describe import DescribeConfig
from regpipe.pipeline.result import Verdict
from regpipe.report.progress import track

_KEYPOINTS = 400  # a scan, to find those that look alike
_ALIKE = 2  # scans that each is tried against, beside the next by name
_TRUSTED = 0.95  # the least confidence; a wrong pair teaches more harm than a right one good


def _unlisted(folder: Path) -> Iterator[PairList]:
    """The scans of the folder, and those of each folder in it, as lists with no pairs yet."""
    for home in [folder, *sorted(folder.glob("[!.]*/"))]:
        with suppress(InputError):  # it holds no scans
            names = [file.name for file in find_scans([home])[0]]
            if len(names) > 1:
                yield PairList(home.name, home, dict(enumerate(names)), [], False)


def find_own_scans(path: Path) -> list[PairList]:
    """From a list, a folder with lists, or a folder of scans."""
    lists = [path] if path.is_file() else find_lists(path)
    return [read_pair_list(file) for file in lists] or list(_unlisted(path.resolve()))


def _likely_pairs(batch: Batch, scene: PairList, scans: dict[int, Fragment]) -> list[ListedPair]:
    voxel = scene_voxels(batch, {scene: scans})[scene]
    tasks = [Describe(scan, _KEYPOINTS, voxel) for scan in scans.values()]
    records = batch.compute("Describing", (task for task in tasks if not batch.has_arrays(task)))
    for task, record in records.items():
        if "error" in record:
            raise InputError(f"cannot train on {task.fragment.path.name}: {record['error']}")
    descriptors = [read_arrays(batch.job.file(task, ".npz"), "descriptors")[0] for task in tasks]
    alike = similarity(descriptors, 0)
    np.fill_diagonal(alike, -np.inf)
    ends = {(number, number + 1) for number in range(len(scans) - 1)}
    for number, others in enumerate(np.argsort(-alike)[:, :-1][:, :_ALIKE].tolist()):
        ends |= {(min(number, other), max(number, other)) for other in others}
    return [ListedPair(source, target) for target, source in sorted(ends)]


def _chained(pairs: list[Pair]) -> list[Pair]:
    """Pairs of scans that are both registered to a third. They are the harder ones to match."""
    into: dict[int, dict[int, np.ndarray]] = {}
    for pair in pairs:
        into.setdefault(pair.target, {})[pair.source] = pair.transform
        into.setdefault(pair.source, {})[pair.target] = invert(pair.transform)
    chains = {
        (source, target): invert(poses[target]) @ poses[source]
        for poses in into.values()
        for target, source in combinations(sorted(poses), 2)
        if source not in into[target]
    }
    return [Pair(*ends, pose) for ends, pose in chains.items()]


def _trusted_pairs(batch: Batch, scene: PairList) -> list[Pair]:
    scans = {number: Fragment.of(scene.file(number)) for number in scene.names}
    unposed = [pair for pair in scene.pairs if pair.reference is None]
    unposed = unposed if scene.pairs else _likely_pairs(batch, scene, scans)
    tasks = [Register(scans[pair.source], scans[pair.target]) for pair in unposed]
    trusted = []
    for pair, task, result in zip(unposed, tasks, batch.run("Registering", tasks), strict=True):
        if "error" in result:
            raise InputError(f"cannot train on {scene.names[pair.source]}: {result['error']}")
        is_sure = result["verdict"] == Verdict.ALIGNED and result["confidence"] >= _TRUSTED
        if is_sure and task.source.content != task.target.content:
            trusted.append(Pair(pair.source, pair.target, np.array(result["transform"])))
    return trusted if scene.pairs else trusted + _chained(trusted)


def posed_scenes(
    lists: list[PairList], weights: str | None, cache: Path, workers: int
) -> list[Scene]:
    """A pair keeps its listed pose. Others are registered with `weights`, and kept if trusted."""
    config = replace(PipelineConfig(), describe=DescribeConfig(weights=weights))
    scenes = []
    with closing(ThreadWorkers(workers)) as pool:
        batch = Batch(config, cache, pool, track)
        for scene in lists:
            pairs = [
                Pair(pair.source, pair.target, pair.reference)
                for pair in scene.pairs
                if pair.reference is not None
            ]
            if not pairs or len(pairs) < len(scene.pairs):
                pairs += _trusted_pairs(batch, scene)
            load = partial(read_numbered, {number: scene.file(number) for number in scene.names})
            scenes.append(Scene(scene.name, load, pairs, sensor_at_origin=False))
    if not any(scene.pairs for scene in scenes):
        raise InputError(
            f"{lists[0].folder}: no two scans could be aligned with confidence; "
            "give scans that overlap more, or list pairs with their poses in pairs.tsv"
        )
    return [scene for scene in scenes if scene.pairs]
