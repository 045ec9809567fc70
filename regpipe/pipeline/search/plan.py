"""What the search tries, in order: more keypoints, and then other voxel sizes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regpipe.geometry.grid import build_grid, nearest
from regpipe.geometry.voxels import middle_and_reach, voxel_for_cells
from regpipe.pipeline.scan import Scan, on_ladder, shared_voxel
from regpipe.pipeline.search.level import level_of
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.runner import Runner

_FLAT = 0.006  # roughness below which a cell is flat, unless the scan's noise is above it
_MOSTLY_FLAT = 0.45  # the share of a scan that its relief may fill, for the rest to be cut away
_FEWEST_POINTS = 200  # of a scan's relief
_WORTH_IT = 0.7  # the ratio of voxel sizes below which another size shows something new
_FEWEST_COARSE_CELLS = 150


class Attempt(NamedTuple):
    pair: Pair
    round: int


def relief(runner: Runner, scan: Scan) -> Scan:
    """The scan without its bare floors and walls, where those would set its voxel size."""
    if (key := ("relief", runner.config.downsample)) not in scan.levels:
        level = level_of(runner, scan, on_ladder(scan.voxel))
        surface, kept = level.cloud.surface, scan
        rough = surface.roughness > max(_FLAT, 4 * np.quantile(surface.roughness, 0.25))
        grid = build_grid(surface.points[rough])[0]
        is_model = scan.contents is not None and scan.contents.is_solid
        if not is_model and np.mean(nearest(grid, surface.points, 1.5) >= 0) < _MOSTLY_FLAT:
            points = scan.points[nearest(grid, level.frame.to_working(scan.points), 1.5) >= 0]
            if len(points) >= _FEWEST_POINTS:
                middle, reach = middle_and_reach(points)
                sizes = voxel_for_cells(points, middle, reach, runner.config.downsample.cells)
                kept = Scan(points, middle, *sizes)
        scan.levels[key] = None if kept is scan else kept
    return scan.levels[key] or scan


def _closer(first: Pair) -> Pair | None:
    """The scans' relief at its own voxel size; or, if they are rough all over, at a finer one."""
    runner = first.runner
    scans = runner.map(lambda scan: runner.timed("downsample", relief, runner, scan), first.scans)
    own = shared_voxel([scan.sizes for scan in scans])
    finest = max(scan.finest_voxel for scan in scans)
    voxel = on_ladder(max(min(own, first.voxel * runner.config.search.finer), finest))
    is_cut = any(part is not scan for part, scan in zip(scans, first.scans, strict=True))
    return first.at(voxel, *scans) if is_cut or voxel < _WORTH_IT * first.voxel else None


def attempts(first: Pair) -> Iterator[Attempt]:
    """The caller stops as soon as it is sure, so only hard pairs pay for the later ones."""
    config, (source, target) = first.runner.config, first.scans
    last = len(config.rounds) - 1
    is_free = config.voxel_size is None and not first.prior.is_rough
    # A model may have copies in a scene, which the fewest keypoints would not all find.
    is_model = first.surfaces[0].is_closed or bool(source.contents and source.contents.is_solid)
    is_sought = is_model and first.target.cells > 2 * first.source.cells
    if not is_sought:
        yield Attempt(first, 0)
    for number in range(1, last + 1):
        yield Attempt(first, number)
        if number == 1 and is_free and target.voxel < _WORTH_IT**2 * source.finest_voxel:
            yield Attempt(first.at(on_ladder(target.voxel)), 0)  # a few probed points on a surface
    if not is_free or config.effort == "low":
        return
    coarser = first.at(on_ladder(first.voxel * config.search.coarser))
    if coarser.source.cells >= _FEWEST_COARSE_CELLS and coarser.is_describable:
        yield Attempt(coarser, last - 1)
    if (closer := _closer(first)) and closer.is_describable:
        yield Attempt(closer, last - 1)
