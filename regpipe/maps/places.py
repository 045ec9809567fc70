"""Where in a map a scan may lie: its descriptors find their like, and the matches vote."""

from typing import NamedTuple

import numpy as np

from regpipe.maps.saved import Layer
from regpipe.pipeline.describe import Features
from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.match import Matches
from regpipe.pipeline.prior import Prior
from regpipe.pipeline.search.level import Level
from regpipe.pipeline.search.runner import Runner

_RETRIEVED = 3000  # keypoints of the map, for all of the scan's together
_FEWEST_EACH = 8  # of them, for each of the scan's
_COMPARED = 20_000  # keypoints: a prior that leaves no more needs no index
_CANDIDATES = 4  # poses at a time
_ENOUGH = 8, 12, 18, 28  # votes, for each round of keypoints
_RIVAL = 0.35  # of the best place's votes
_MOST = 5  # places
_SAME_PLACE = 9.0  # voxels: nearer repeats are for the pipeline to find


class Place(NamedTuple):
    layer: Layer
    level: Level  # of the scan, which has the layer's voxel size unless its scale is sought
    pose: np.ndarray  # between their frames
    votes: int  # the scan's keypoints whose matches it explains

    @property
    def transform(self) -> np.ndarray:
        return self.layer.frame.matrix @ self.pose @ np.linalg.inv(self.level.frame.matrix)


def _retrieved(layer: Layer, features: Features, prior: Prior) -> np.ndarray:
    """The rows of the map's keypoints that are worth matching."""
    count = max(_RETRIEVED // len(features.keypoints), _FEWEST_EACH)
    if prior.within is None:
        return layer.neighbours.rows(features.descriptors, count)
    own, other, distance = prior.within
    reach = distance + np.linalg.norm(features.keypoints - own, axis=1).max()
    allowed = layer.rows_in(layer.keys_within(other, reach))
    if len(allowed) <= _COMPARED:
        return allowed
    count = count * layer.keypoints // len(allowed)
    return np.intersect1d(layer.neighbours.rows(features.descriptors, count), allowed)


def _votes(matches: Matches, pose: np.ndarray) -> int:
    return len(np.unique(matches.sources[inliers(matches, pose)], axis=0))


def places(runner: Runner, layer: Layer, level: Level, number: int, prior: Prior) -> list[Place]:
    """By a round's keypoints: the best place, if it is beyond chance, and then its rivals.

    `prior` is between the scan's own frame and the map's.
    """
    features, enough = level.view(number).features, _ENOUGH[number]
    prior = prior.between(level.frame, layer.frame)
    if prior.within:  # The distance is in the map's units, whatever the scan's scale.
        distance = prior.within.distance * level.frame.voxel / layer.frame.voxel
        prior = prior._replace(within=prior.within._replace(distance=distance))
    rows = runner.timed("match", _retrieved, layer, features, prior)
    if not len(rows):
        return []
    matches = prior.possible(runner.stage("match", features, layer.features(rows)))
    found: list[Place] = []
    while len(matches.sources) and len(found) < _MOST:
        poses = prior.admit(runner.stage("estimate", matches, _CANDIDATES, runner.config.seed))
        proposed = (Place(layer, level, pose, _votes(matches, pose)) for pose in poses)
        best = max(proposed, key=lambda place: place.votes, default=None)
        if best is None or best.votes < (_RIVAL * found[0].votes if found else enough):
            break
        found.append(best)
        # Else the next poses would be this one again, from the matches at its fringe.
        rest = ~inliers(matches, best.pose, _SAME_PLACE)
        matches = Matches._make(None if column is None else column[rest] for column in matches)
    return found
