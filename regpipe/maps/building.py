"""From a map's files to a saved map, in bounded memory."""

import bisect
import math
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.errors import InputError, OutputError
from regpipe.geometry.voxels import scattered, voxel_means
from regpipe.io.archive import SUFFIX, ArchiveWriter, is_map
from regpipe.io.atomic import PathLike, atomic_path, check_destination
from regpipe.io.progress import counting
from regpipe.io.scan import load_scan
from regpipe.maps import neighbours
from regpipe.maps.describing import describe, fingerprint
from regpipe.maps.saved import STORED_AS, descriptor_name
from regpipe.maps.sources import Blocks, Sources
from regpipe.maps.tiles import TILE, Tiles, keys_of, packed
from regpipe.pipeline.describe import Features
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.scan import Scan, on_ladder, survey
from regpipe.pipeline.search.runner import Runner

_DETAIL = 4  # stored points along a voxel's edge, as the fine stage works on
_FULL = 3  # distinct points in a voxel, on average, for a surface to have no holes
_DENSE, _FEW_CELLS = 10, 200_000  # A map of more cells has at least so many points in each.
_MOST_CELLS = 10_000_000
_MEASURED = 6  # blocks
_FINEST = 2.0**-16  # of a block's side
_SIZES = 2 ** np.arange(0, 16, 1 / 3)  # in the finest
_COARSEST = 1.5  # times the voxel size that suits a scan of the whole map
_OUTLINE = 2000  # points


def _finest_voxel(blocks: Blocks) -> float:
    """The smallest size that the points fill, and at which the map is not too large to describe."""
    ends, least = np.cumsum(blocks.sizes), blocks.side * _FINEST
    drawn = np.searchsorted(ends, (np.arange(_MEASURED) + 0.5) / _MEASURED * ends[-1])
    numbers, weights = np.unique(drawn, return_counts=True)
    samples = [voxel_means(points, points[0], least)[0] for points in map(blocks.read, numbers)]
    most = min(max(_FEW_CELLS, ends[-1] / _DENSE), _MOST_CELLS)

    def suits(size: float) -> bool:
        size = on_ladder(size * least) / least
        cells = np.array([len(voxel_means(points, np.zeros(3), size)[0]) for points in samples])
        is_full = np.average(cells / list(map(len, samples)), weights=weights) <= 1 / _FULL
        return (
            is_full
            and np.average(cells / blocks.sizes[numbers], weights=weights) * ends[-1] <= most
        )

    return on_ladder(least * _SIZES[bisect.bisect_left(_SIZES[:-1].tolist(), True, key=suits)])


def _voxels(blocks: Blocks, whole: Scan) -> list[float]:
    """Scans of any size find a layer within a factor of 1.4 of their own voxel size."""
    finest = _finest_voxel(blocks)
    return [
        finest * 2**n for n in range(max(int(math.log2(_COARSEST * whole.voxel / finest)), 0) + 1)
    ]


def _write_points(archive: ArchiveWriter, blocks: Blocks, frames: list[Frame]) -> list[Tiles]:
    """Each layer's points are the finer one's, averaged."""
    runs: list[list[np.ndarray]] = [[] for _ in frames]
    with counting("Thinning", int(blocks.sizes.sum())) as advance:
        for number, size in enumerate(blocks.sizes):
            points = blocks.read(number)
            for frame, own in zip(frames, runs, strict=True):
                corner = np.round(frame.to_working(points[len(points) // 2]))
                means = voxel_means(points, frame.to_scan(corner), frame.voxel / _DETAIL)[0]
                places = means / _DETAIL + corner
                rows, found = packed(places)
                found[:, 1] += archive.append("points", rows)
                own.append(found)
                points = frame.to_scan(places)
            advance(size)
    read = partial(np.take, archive.written("points"), axis=0)
    tables = map(np.concatenate, runs)
    return [
        Tiles(frame, table[np.argsort(table[:, 0], kind="stable")], read)
        for frame, table in zip(frames, tables, strict=True)
    ]


def _write_layer(archive: ArchiveWriter, number: int, tiles: Tiles, features: Features) -> None:
    keys = keys_of(features.keypoints / TILE)
    order = np.argsort(keys, kind="stable")
    archive.append(f"{number}/runs", tiles.runs)
    archive.append(f"{number}/keys", keys[order])
    for name, column in features.rows(order)._asdict().items():
        archive.append(f"{number}/{name}", column.astype(STORED_AS[name]))
    archive.append(f"{number}/graph", neighbours.build(features.descriptors[order]))


def _write_layers(archive: ArchiveWriter, runner: Runner, layers: list[Tiles]) -> list[Any]:
    """Returns what the archive's table says of each. One with nothing to describe is left out."""
    written: list[Any] = []
    with counting("Describing", sum(int(each.runs[:, 2].sum()) for each in layers)) as advance:
        for tiles in layers:
            if features := describe(runner, tiles, advance):
                _write_layer(archive, len(written), tiles, features)
                written.append({"voxel": tiles.frame.voxel, "keypoints": len(features.keypoints)})
    if not written:
        size = layers[0].frame.voxel
        raise InputError(f"the map fills too few voxels of size {size:g} to be described")
    return written


def check_map_path(path: PathLike, inputs: Sequence[Any]) -> None:
    if not is_map(path):
        raise OutputError(f"{path}: the name of a saved map must end in {SUFFIX}")
    check_destination(path, inputs)


def build(pipeline: Pipeline, scans: Sequence[Any], path: PathLike) -> None:
    config, sources = pipeline.config, Sources(scans)
    sample = load_scan(sources.sample, "the map") * sources.system.factors
    if not np.ptp(sample[:, 2]):
        raise InputError("the map is a 2D scan, which needs no index; give its file as the target")
    whole = survey(sample, config.downsample.cells)
    side = Blocks.side_for(sources.count, whole.voxel, config.downsample.cells)
    with atomic_path(path) as temporary, temporary.open("w+b") as file, pipeline.runner() as runner:
        archive = ArchiveWriter(file)
        archive.append("fingerprint", fingerprint(runner))
        archive.append("outline", sources.sample[scattered(len(sample), _OUTLINE)])
        # Beside the output, since the system's folder for such files may be in memory.
        with tempfile.TemporaryFile(dir=Path(temporary).parent) as scratch:
            blocks = Blocks(sources, whole.middle, side, scratch)
            voxels = [config.voxel_size] if config.voxel_size else _voxels(blocks, whole)
            layers = _write_points(archive, blocks, [whole.frame(voxel) for voxel in voxels])
        about = {
            "layers": _write_layers(archive, runner, layers),
            "origin": whole.middle.tolist(),
            "points": sources.count,
            "descriptor": descriptor_name(config),
            **sources.system._asdict(),
        }
        archive.finish(about)
