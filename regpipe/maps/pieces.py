"""The part of a map under a placed scan, as a scan that the pipeline need not describe."""

import numpy as np

from regpipe.geometry.transforms import transform_points
from regpipe.geometry.viewpoints import find_viewpoints
from regpipe.geometry.voxels import scattered
from regpipe.maps.saved import Layer
from regpipe.maps.tiles import keys_near
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import FEWEST_CELLS, level_of, restore
from regpipe.pipeline.search.runner import Runner
from regpipe.pipeline.view import vote_on_viewpoint

_FOOTPRINT = 4000  # points that show which tiles a scan covers


def piece_under(
    runner: Runner, layer: Layer, source: Scan, transforms: list[np.ndarray], margin: float
) -> Scan | None:
    """The tiles within `margin` voxels of the source at any of these poses; None if too few."""
    points = source.points[scattered(len(source.points), _FOOTPRINT)]
    footprint = np.concatenate([transform_points(each, points) for each in transforms])
    keys, voxel = keys_near(layer.frame.to_working(footprint), margin), layer.frame.voxel
    features = layer.features(layer.rows_in(keys))
    if not len(features.keypoints):
        return None
    middle = transform_points(transforms[0], source.middle)
    piece = Scan(runner.timed("downsample", layer.tiles.points, keys), middle, voxel, voxel)
    level = level_of(runner, piece, voxel)
    if level.cells < FEWEST_CELLS:
        return None
    keypoints = level.frame.to_working(layer.frame.to_scan(features.keypoints))
    features = features._replace(keypoints=keypoints.astype(np.float32))
    viewpoints = runner.timed("patches", find_viewpoints, level.cloud.surface)
    rounds = [features] + [features.rows(slice(0))] * (len(runner.config.rounds) - 1)
    restore(runner, piece, voxel, rounds, vote_on_viewpoint(viewpoints, features))
    return piece
