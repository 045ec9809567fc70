"""Patches with their true normals, as training batches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regpipe.shapes.config import PatchNetConfig
from regpipe.shapes.data.simulated import Scan
from regpipe.shapes.patches import PatchCutter


class PatchBatch(NamedTuple):
    patches: np.ndarray  # (B, levels, neighbours, 3)
    normals: np.ndarray  # (B, 3), in the patches' frames


def cut_patches(scans: Iterable[Scan], config: PatchNetConfig) -> PatchBatch:
    patches, normals = [], []
    for scan in scans:
        cut, frames = PatchCutter(scan.points, config)(scan.points[scan.probes])
        patches.append(cut)
        normals.append((scan.normals[:, None] @ frames)[:, 0].astype(np.float32))
    return PatchBatch(np.concatenate(patches), np.concatenate(normals))


def in_batches(pool: PatchBatch, size: int) -> list[PatchBatch]:
    starts = range(0, len(pool.normals), size)
    return [PatchBatch(*(part[start : start + size] for part in pool)) for start in starts]


@dataclass(frozen=True)
class PatchBatches:
    """Each batch is a function of the seed and its index alone."""

    pool: PatchBatch
    size: int
    seed: int

    def __len__(self) -> int:
        return max(1, len(self.pool.normals) // self.size)

    def __getitem__(self, index: int) -> PatchBatch:
        rng = np.random.default_rng([self.seed, index])
        chosen = rng.integers(len(self.pool.normals), size=self.size)
        # The signs of a frame's axes are arbitrary.
        mirror = np.diag(rng.choice(np.array([-1, 1], np.float32), 3))
        return PatchBatch(*(part[chosen] @ mirror for part in self.pool))
