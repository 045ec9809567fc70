"""Open3D's thread limit and random generator belong to the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from regpipe.dependencies import import_open3d

_LOCK = threading.Lock()


@contextmanager
def open3d_call(seed: int | None = None) -> Iterator[None]:
    """Run Open3D on one thread, the only way that its seed binds, and restore what can be.

    The generator's state cannot be read. It is left seeded by one of its own draws, so a caller's
    seeded program stays repeatable and an unseeded one stays random.
    """
    o3d = import_open3d()
    with _LOCK:
        threads = o3d.utility.get_max_threads()
        o3d.utility.set_max_threads(1)
        if seed is not None:
            drawn = o3d.geometry.TriangleMesh.create_tetrahedron().sample_points_uniformly(1)
            later = hash(tuple(np.asarray(drawn.points)[0])) % 2**31
            o3d.utility.random.seed(seed % 2**31)
        try:
            yield
        finally:
            if seed is not None:
                o3d.utility.random.seed(later)
            # 0 lifts our limit. A limit that the caller had set is then put back.
            o3d.utility.set_max_threads(0)
            if o3d.utility.get_max_threads() != threads:
                o3d.utility.set_max_threads(threads)
