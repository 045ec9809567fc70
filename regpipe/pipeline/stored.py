"""Keypoints and descriptors as .npz files, in the scan's own frame and units."""

from pathlib import Path
from typing import Any

import numpy as np

from regpipe.io import atomic_path
from regpipe.io.npz import read_arrays
from regpipe.pipeline.describe import Features
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.level import Level

FORMAT_VERSION = 1


def save_features(path: Path, features: Features, voxel_size: float, key: str, **more: Any) -> None:
    arrays = features._replace(frames=features.frames.astype(np.float32))._asdict() | more
    with atomic_path(path) as temporary:
        np.savez(
            temporary,
            format_version=FORMAT_VERSION,
            voxel_size=voxel_size,
            pipeline_key=key,
            **arrays,
        )


def save_level(path: Path, scan: Scan, level: Level, key: str) -> None:
    """The features, and beside them the thinned scan that they describe."""
    view, frame = level.view(len(level.rounds)), level.frame
    save_features(
        path,
        view.features._replace(keypoints=frame.to_scan(view.features.keypoints)),
        frame.voxel,
        key,
        points=frame.to_scan(level.cloud.detail),
        middle=scan.middle,
        own_voxels=scan.sizes,
        round_ends=np.cumsum([len(added.keypoints) for added in level.rounds]),
        viewpoint=frame.to_scan(view.depths.viewpoint),
    )


def load_level(path: Path) -> tuple[Scan, float, list[Features], np.ndarray]:
    """The scan and the voxel size; and in that working frame, each round and the viewpoint."""
    names = "points", "middle", "own_voxels", "voxel_size", "round_ends", "viewpoint"
    points, middle, own_voxels, voxel, ends, eye, *columns = read_arrays(
        path, *names, *Features._fields
    )
    scan = Scan(points, middle, *own_voxels.tolist())
    frame, features = scan.frame(float(voxel)), Features(*columns)
    features = features._replace(keypoints=frame.to_working(features.keypoints))
    rounds = [features.rows(slice(*span)) for span in zip([0, *ends], ends, strict=False)]
    return scan, frame.voxel, rounds, frame.to_working(eye)
