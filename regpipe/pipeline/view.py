"""What the pair stages know about one scan, and which side its surfaces were seen from."""

from dataclasses import dataclass, field

import numpy as np

from regpipe.geometry.surface import Surface
from regpipe.geometry.viewpoints import DepthMap, Viewpoints
from regpipe.geometry.voxels import scattered
from regpipe.io.contents import Contents
from regpipe.pipeline.describe import Features
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.prior import Prior

_VOTE = 0.1  # what a unit of the patches' mean log odds counts in a viewpoint's score


@dataclass(frozen=True)
class View:
    cloud: Downsampled
    depths: DepthMap
    features: Features
    frame: Frame | None = None
    prior: Prior | None = None  # of the source alone, as a pose
    weights: str | None = None  # the file of the network that gave the features
    contents: Contents | None = None  # all of the scan, in its own frame
    is_hurried: bool = False  # whether a final refinement need only serve to compare poses
    fits: list = field(default_factory=list, repr=False)  # each final pose, and its `fine.Fine`

    @property
    def surface(self) -> Surface:
        return self.cloud.surface

    @property
    def free(self) -> np.ndarray:
        """(6,): which turns and shifts the motion model leaves free."""
        return self.prior.free if self.prior else np.ones(6, bool)

    @property
    def is_mesh(self) -> bool:
        return self.contents is not None and self.contents.mesh is not None

    def real_points(self, count: int) -> np.ndarray:
        """Up to `count` of the scan's own points, or else of its detail."""
        if self.contents is None or self.frame is None:
            return self.cloud.detail[scattered(len(self.cloud.detail), count)]
        points = self.contents.points
        return self.frame.to_working(points[scattered(len(points), count)])

    def to_mesh(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps from points to the nearest of its triangles, and their normals."""
        assert self.frame and self.contents and self.contents.mesh
        closest, normals = self.contents.mesh.closest(self.frame.to_scan(points))
        return self.frame.to_working(closest) - points, normals

    @property
    def is_solid(self) -> bool:
        """Whether it is a closed mesh, so that nothing of the thing lies beyond it."""
        return self.contents is not None and self.contents.is_solid

    @property
    def is_whole(self) -> bool:
        """Whether it has a far side, which no one view shows."""
        return self.is_solid or self.surface.is_closed


def sides(features: Features, places: np.ndarray) -> np.ndarray:
    """(V, B): 1 where a patch's axis points towards a place, and -1 where away."""
    axes = features.frames[:, 2]
    return np.sign(np.einsum("vi,bi->vb", places, axes) - np.sum(axes * features.keypoints, axis=1))


def vote_on_viewpoint(viewpoints: Viewpoints, features: Features) -> np.ndarray:
    """Geometry often cannot tell the front of a scan from its back. The descriptor can."""
    votes = np.mean(sides(features, viewpoints.places) * features.facing.clip(-3, 3), axis=1)
    return viewpoints.places[np.argmax(viewpoints.scores + _VOTE * votes)]
