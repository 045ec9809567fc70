"""The scans that a worker used last. Each keeps its descriptors, and threads share it."""

import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from regpipe.pipeline.scan import Scan

_MEMORY = 700e6  # bytes, in one process
_LEVEL = 4e6  # bytes that a scan's surface and descriptors add at one voxel size
_LEVELS = 4  # of a scan that is read from its file; a stored description has one


class Held(NamedTuple):
    scan: Scan
    pose: np.ndarray = np.eye(4)  # that took its points from the file's frame


def _size(one: Held) -> float:
    return min(one.scan.points.nbytes + _LEVEL * (_LEVELS if one.scan.contents else 1), _MEMORY)


@cached(
    LRUCache(_MEMORY, _size),
    key=lambda key, _: key,
    lock=threading.Lock(),
)
def held(key: Hashable, read: Callable[[], Held]) -> Held:
    return read()
