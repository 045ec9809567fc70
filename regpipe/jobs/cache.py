"""The scans that a worker used last. Each keeps its descriptors, and threads share it."""

import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from regpipe.pipeline.scan import Scan

_MEMORY = 700e6  # bytes, in one process
_DESCRIBED = 6e6  # bytes that a scan's surfaces and descriptors add


class Held(NamedTuple):
    scan: Scan
    pose: np.ndarray = np.eye(4)  # that took its points from the file's frame


@cached(
    LRUCache(_MEMORY, lambda one: min(one.scan.points.nbytes + _DESCRIBED, _MEMORY)),
    key=lambda key, _: key,
    lock=threading.Lock(),
)
def held(key: Hashable, read: Callable[[], Held]) -> Held:
    return read()
