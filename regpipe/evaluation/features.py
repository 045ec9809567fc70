"""Keypoints and descriptors as .npz files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from regpipe.io import atomic_path
from regpipe.pipeline.describe import Features

FORMAT_VERSION = 1


def common_voxel(voxels: Iterable[float]) -> float:
    """One size for a set of scans, since only descriptors at one voxel size can be compared."""
    return float(np.median(list(voxels)))


def save_features(path: Path, features: Features, voxel_size: float, key: str) -> None:
    with atomic_path(path) as temporary:
        np.savez(
            temporary,
            format_version=FORMAT_VERSION,
            keypoints=features.keypoints,
            descriptors=features.descriptors,
            frames=features.frames.astype(np.float32),
            compasses=features.compasses,
            voxel_size=voxel_size,
            pipeline_key=key,
        )
