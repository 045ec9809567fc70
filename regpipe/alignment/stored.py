"""A described scan as a file, so that one worker describes it and all of them use it."""

import threading
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from regpipe.datasets.fragments import read_arrays
from regpipe.geometry.grid import Grid
from regpipe.geometry.surface import Surface
from regpipe.geometry.viewpoints import DepthMap
from regpipe.io import atomic_path
from regpipe.pipeline.describe import Features
from regpipe.pipeline.downsample import Downsampled
from regpipe.pipeline.per_scan import Progress

FORMAT_VERSION = 1
_HELD_SCANS = 128


def save_described(path: Path, scan: Progress) -> None:
    assert scan.depths is not None
    surface = scan.cloud.surface
    with atomic_path(path) as temporary:
        np.savez(
            temporary,
            format_version=FORMAT_VERSION,
            normals=surface.normals,
            roughness=surface.roughness,
            detail=scan.cloud.detail,
            ends=np.cumsum([len(added.keypoints) for added in scan.rounds]),
            **surface.grid._asdict(),
            **scan.depths._asdict(),
            **Features.joined(scan.rounds)._asdict(),
        )


def _read(path: Path, *names: str) -> list:
    return [array if array.ndim else array.item() for array in read_arrays(path, *names)]


@cached(LRUCache(_HELD_SCANS), lock=threading.Lock())
def load_described(path: Path) -> Progress:
    """It has all its rounds, so no stage changes it, and threads can share it."""
    normals, roughness, detail, ends = _read(path, "normals", "roughness", "detail", "ends")
    surface = Surface(Grid(*_read(path, *Grid._fields)), normals, roughness)
    features = Features(*_read(path, *Features._fields))
    return Progress(
        Downsampled(surface, detail),
        depths=DepthMap(*_read(path, *DepthMap._fields)),
        rounds=[features.rows(slice(*span)) for span in zip([0, *ends], ends, strict=False)],
    )
