"""A scan in a saved map: votes pick the likely places, and the pipeline judges them together."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from regpipe.errors import ConfigError
from regpipe.geometry.motion_model import constrained, is_upright
from regpipe.geometry.transforms import transform_points
from regpipe.io.stretch import mean_scale
from regpipe.maps.pieces import piece_under
from regpipe.maps.places import Place, places
from regpipe.maps.saved import Layer, SavedMap
from regpipe.maps.tiles import TILE
from regpipe.pipeline.conversion import convert
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.prior import Prior, Within
from regpipe.pipeline.result import Result, Verdict
from regpipe.pipeline.scan import Scan, on_ladder
from regpipe.pipeline.search.level import FEWEST_CELLS, level_of
from regpipe.pipeline.search.pair import Pair
from regpipe.pipeline.search.runner import Runner

_SCALES = 2 ** (np.arange(-2, 3) / 5)  # They span the factor of 2 between two layers.
_MARGIN = 3.0  # voxels of the map around a placed scan
_PLAUSIBLE = -2.0  # log odds
_LOOKS = 2  # places that are looked at, unless one is plausible
_SAME_SIZE = 0.01
_TOO_SMALL = 0.5  # a scan's own voxel size, in the finest layer's
_ANYWHERE = 1e12  # voxels
_NOWHERE = "No place in the map{} matches the scan. Check that the map covers it, in the same unit."


class Search:
    """`source` is in the map's unit, and `init` is between the two."""

    def __init__(
        self, pipeline: Pipeline, saved: SavedMap, source: Scan, init: np.ndarray | None
    ) -> None:
        self.config = config = pipeline.config
        self.saved, self.source, self.init = saved, source, init
        self.has_free_scale = config.motion == "similarity"
        # Descriptors have placed the scan, so ICP from many starts has nothing to add.
        self._settings = replace(config, search=replace(config.search, starts=0))
        self._stages = pipeline.stages._asdict()
        self.pipeline = Pipeline(self._settings, **self._stages)

    def _sizes(self) -> list[tuple[Layer, float]]:
        """The layers to search, each with a voxel size for the scan."""
        asked, own = self.config.voxel_size, max(self.source.sizes)
        layers = [self.saved.layer_for(asked)] if asked else self.saved.layers
        if asked and abs(layers[0].frame.voxel / asked - 1) > _SAME_SIZE:
            sizes = ", ".join(f"{layer.frame.voxel:.3g}" for layer in self.saved.layers)
            raise ConfigError(f"{self.saved.path}: has the voxel sizes {sizes}, and not {asked:g}")
        if self.has_free_scale and self.init is None:
            return [(layer, on_ladder(own) * step) for step in _SCALES for layer in layers]
        scale = mean_scale(self.init) if self.has_free_scale and self.init is not None else 1.0
        layer = self.saved.layer_for(asked or own * scale)
        return [(layer, layer.frame.voxel / scale)]

    def _prior(self) -> Prior:
        motion, distance, centre = self.config.motion, self.config.within, self.source.centre
        matrix = np.eye(4) if self.init is None else self.init
        if is_upright(motion):
            matrix = constrained(motion, matrix, self.source.middle)
        within = Within(centre, transform_points(matrix, centre), distance) if distance else None
        return Prior(matrix, 0.0, motion, within)

    def _likely_places(self, runner: Runner) -> Iterator[list[Place]]:
        """The best place and its rivals, with more keypoints each time."""
        sizes = [
            (layer, voxel)
            for layer, voxel in self._sizes()
            if level_of(runner, self.source, voxel).cells >= FEWEST_CELLS
        ]
        for number in range(len(self.config.rounds)):
            found = []
            for layer, voxel in sizes:
                level = self.pipeline.level(runner, self.source, number + 1, voxel)
                found.append(places(runner, layer, level, number, self._prior()))
            if any(found):
                yield max(filter(None, found), key=lambda each: each[0].votes)

    def _is_plausible(self, runner: Runner, piece: Scan, place: Place) -> bool:
        """Streets and rooms that are only built alike get many votes too. A look at the surface
        rules them out for far less than a search costs.
        """
        if self.has_free_scale:  # The scale is still too rough for that.
            return True
        prior = Prior(place.transform, motion=self.config.motion)
        pair = Pair(runner, self.source, piece, place.layer.frame.voxel, prior)
        pair.describe(len(place.level.rounds) - 1)
        pair.match()
        return pair.verify(pair.refine([pair.prior.matrix]))[0].log_odds > _PLAUSIBLE

    def _piece(self, runner: Runner, likely: list[Place]) -> tuple[Scan | None, np.ndarray]:
        """The map at all the plausible places, and the transform to the first of them."""

        def under(some: list[Place]) -> Scan | None:
            transforms = [place.transform for place in some]
            return piece_under(runner, some[0].layer, self.source, transforms, _MARGIN)

        kept: list[Place] = []
        last = None
        for number, place in enumerate(likely):
            if number >= _LOOKS and not kept:
                break
            if (piece := under([place])) and self._is_plausible(runner, piece, place):
                kept, last = [*kept, place], piece
        return under(kept) if len(kept) > 1 else last, (kept or likely)[0].transform

    def _judged(self, runner: Runner, piece: Scan, transform: np.ndarray) -> Result:
        settings, init = replace(self._settings, voxel_size=piece.voxel), self.init
        if self.has_free_scale and (init is None or settings.within):
            # The votes kept the distance. A rough pose with one is the middle of a search.
            settings, init = replace(settings, within=_ANYWHERE * piece.voxel), transform
        result = Pipeline(settings, **self._stages).register(self.source, piece, init)
        for stage, seconds in result.stage_seconds.items():
            runner.seconds[stage] += seconds
        return result

    def run(self, runner: Runner) -> Result:
        layer, result = self._sizes()[0][0], None
        pieces: Iterable[tuple[Scan | None, np.ndarray]]
        if self.init is not None and not self.config.within:
            pieces = [(piece_under(runner, layer, self.source, [self.init], TILE / 2), self.init)]
        else:
            pieces = (self._piece(runner, likely) for likely in self._likely_places(runner))
        for piece, transform in pieces:
            result = self._judged(runner, piece, transform) if piece else result
            if result and result.verdict is not Verdict.FAILED:
                break
        return replace(result or self._nowhere(layer), stage_seconds=runner.seconds)

    def _nowhere(self, layer: Layer) -> Result:
        where = f" within {self.config.within:g}" if self.config.within else ""
        reason = _NOWHERE.format(where or " at the rough pose" * (self.init is not None))
        if not self.has_free_scale and self.source.voxel < _TOO_SMALL * layer.frame.voxel:
            reason += (
                f" The scan suits a voxel size of {self.source.voxel:.2g}, and the map's finest is"
                f" {layer.frame.voxel:.2g}: give `regpipe index` that size as --voxel-size."
            )
        return Result(
            transform=self._prior().matrix.copy(),
            verdict=Verdict.FAILED,
            reason=reason,
            confidence=0.0,
            overlap=0.0,
            rmse=np.nan,
            inliers=0,
            matches=np.empty((0, 2, 3)),
            information=np.zeros((6, 6)),
            voxel_size=layer.frame.voxel,
            keypoints=0,
            seconds=0.0,
            stage_seconds={},
        )


def _without_units(scan: Scan) -> Scan:
    """So that the pipeline does not convert it again."""
    if not (scan.contents and scan.contents.unit):
        return scan
    cloud = replace(scan.contents.cloud, crs=None, format="")
    return replace(scan, contents=replace(scan.contents, cloud=cloud))


def locate(pipeline: Pipeline, source: Scan, saved: SavedMap, init: np.ndarray | None) -> Result:
    config = pipeline.config
    scans = convert(source, saved.outline, config.downsample.cells, config.motion)
    if init is not None:
        init = scans.from_target @ init @ np.linalg.inv(scans.from_source)
    search = Search(pipeline, saved, _without_units(scans.source), init)
    with search.pipeline.runner() as runner:
        saved.check(runner)
        found = search.run(runner)
    return replace(
        scans.restored(found),
        scale=found.scale * float(scans.from_source[0, 0]),
        unit=saved.system.unit,
    )
