"""Distances to a cloud's local surface, which its spacing does not inflate."""

import numpy as np

from regpipe.comparison.patches import Patches, find_patches
from regpipe.geometry.jit import kernel
from regpipe.geometry.tree import neighbours

_PAST_THE_RIM = 0.5  # of a patch's radius: about the spacing of the points
_ASLANT = 0.5  # of its height, that a point may lie beside a patch, whose normal is noisy


@kernel
def _measure(
    patches: Patches, points: np.ndarray, nearest: np.ndarray, distances: np.ndarray
) -> None:
    centres, normals = patches.tree.points, patches.normals
    for i in range(len(points)):
        j = nearest[i, 0]
        x, y = points[i, 0] - centres[j, 0], points[i, 1] - centres[j, 1]
        z = points[i, 2] - centres[j, 2]
        square, radius = x * x + y * y + z * z, patches.radii[j]
        above = normals[j, 0] * x + normals[j, 1] * y + normals[j, 2] * z
        aside, height = max(square - above * above, 0.0) ** 0.5, abs(above - patches.heights[j])
        if patches.is_rim[j]:  # All that the cloud did not see is nearest to its rim.
            is_over = aside <= _PAST_THE_RIM * radius and height <= radius
        else:
            is_over = aside <= radius + _ASLANT * height
        to_disc = (height**2 + max(aside - radius, 0.0) ** 2) ** 0.5
        distances[i] = to_disc if is_over else np.nan


class CloudDistances:
    def __init__(self, points: np.ndarray) -> None:
        self._patches = find_patches(points)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Never negative, since a cloud has no outside. NaN past its rim and over its holes."""
        distances = np.empty(len(points))
        _measure(self._patches, points, neighbours(self._patches.tree, points, 1), distances)
        return distances
