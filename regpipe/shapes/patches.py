"""The neighbourhoods from which a point's normal is estimated."""

import numpy as np
from scipy.spatial import KDTree

from regpipe.shapes.config import PatchNetConfig


class PatchCutter:
    """Takes a point's neighbours at several levels: in the cloud, and in ever thinner samples of
    it. The wide levels see past heavy noise, and across the gaps between a LiDAR's rings."""

    def __init__(self, points: np.ndarray, config: PatchNetConfig) -> None:
        shuffled = points[np.random.default_rng(0).permutation(len(points))]
        self.count = config.neighbours
        sizes = [max(len(points) // step, self.count) for step in config.thinning]
        self.trees = [KDTree(shuffled[:size], balanced_tree=False) for size in sizes]

    def _offsets(self, tree: KDTree, centres: np.ndarray) -> np.ndarray:
        ranks = 1 + np.arange(self.count) * min(tree.n, self.count) // self.count
        return tree.data[tree.query(centres, ranks)[1]] - centres[:, None]

    def __call__(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Patches (P, levels, neighbours, 3), each in its own frame and in units of its first
        level's radius; and those frames (P, 3, 3), whose columns are the axes. z is PCA's normal.
        """
        offsets = np.stack([self._offsets(tree, centres) for tree in self.trees], axis=1)
        radii = np.linalg.norm(offsets[:, :, -1], axis=-1)[..., None, None]
        radii = np.maximum(radii, np.finfo(np.float32).tiny)
        near = (offsets[:, :2] / radii[:, :2]).reshape(len(centres), -1, 3)
        near -= near.mean(1, keepdims=True)
        frames = np.linalg.eigh(near.mT @ near)[1][..., ::-1]
        return (offsets @ (frames[:, None] / radii[:, :1])).astype(np.float32), frames
