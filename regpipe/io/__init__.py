"""Point clouds, meshes and matrices in files. A format's library loads when it is first used."""

from regpipe.io.atomic import atomic_path, check_destination
from regpipe.io.cloud import Cloud
from regpipe.io.columns import Table
from regpipe.io.formats import check_output, read_cloud, read_points, write_cloud, write_points
from regpipe.io.matrix import read_matrix, write_matrix
from regpipe.io.moved import write_moved
from regpipe.io.scan import load_scan

__all__ = [
    "Cloud",
    "Table",
    "atomic_path",
    "check_destination",
    "check_output",
    "load_scan",
    "read_cloud",
    "read_matrix",
    "read_points",
    "write_cloud",
    "write_matrix",
    "write_moved",
    "write_points",
]
