"""What the pair stages know about one scan, and which side its surfaces were seen from."""

from dataclasses import dataclass

import numpy as np

from regpipe.geometry.surface import Surface
from regpipe.geometry.viewpoints import DepthMap, Viewpoints
from regpipe.pipeline.describe import Features
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.frame import Frame, Prior

_VOTE = 0.1  # what a unit of the patches' mean log odds counts in a viewpoint's score


@dataclass(frozen=True)
class View:
    cloud: Downsampled
    depths: DepthMap
    features: Features
    frame: Frame | None = None
    prior: Prior | None = None  # of the source alone, as a pose
    weights: str | None = None  # the file of the network that gave the features

    @property
    def surface(self) -> Surface:
        return self.cloud.surface


def sides(features: Features, places: np.ndarray) -> np.ndarray:
    """(V, B): 1 where a patch's axis points towards a place, and -1 where away."""
    axes = features.frames[:, 2]
    return np.sign(np.einsum("vi,bi->vb", places, axes) - np.sum(axes * features.keypoints, axis=1))


def vote_on_viewpoint(viewpoints: Viewpoints, features: Features) -> np.ndarray:
    """Geometry often cannot tell the front of a scan from its back. The descriptor can."""
    votes = np.mean(sides(features, viewpoints.places) * features.facing.clip(-3, 3), axis=1)
    return viewpoints.places[np.argmax(viewpoints.scores + _VOTE * votes)]
