"""The nearest descriptors among many, from USearch's HNSW graph."""

import threading

import numpy as np
from usearch.index import Index

_LINKS = 12  # of a node
_BREADTH = 48  # candidates in hand, in building and in searching


def _empty(width: int) -> Index:
    return Index(
        ndim=width,
        metric="cos",
        dtype="i8",
        connectivity=_LINKS,
        expansion_add=_BREADTH,
        expansion_search=_BREADTH,
    )


def build(descriptors: np.ndarray) -> np.ndarray:
    """The graph's bytes. One thread builds it, since more would give another each time."""
    index = _empty(descriptors.shape[1])
    index.add(np.arange(len(descriptors)), descriptors.astype(np.float32), threads=1)
    return np.frombuffer(index.save() or b"", np.uint8)


class Neighbours:
    def __init__(self, graph: np.ndarray, width: int) -> None:
        self._graph, self._index = memoryview(graph), _empty(width)  # The index does not copy it.
        self._index.view(self._graph)
        self._lock = threading.Lock()  # Searches on one index share their working memory.

    def rows(self, descriptors: np.ndarray, count: int) -> np.ndarray:
        """The rows that are among the `count` nearest to any of these."""
        with self._lock:
            found = self._index.search(descriptors, count, threads=1)
        keys = np.atleast_2d(found.keys)
        counts = np.reshape(getattr(found, "counts", keys.shape[1]), (-1, 1))
        return np.unique(keys[np.arange(keys.shape[1]) < counts]).astype(np.int64)
