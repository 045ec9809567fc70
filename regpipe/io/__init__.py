"""Point clouds, meshes and matrices in files."""

from regpipe.io.atomic import atomic_path
from regpipe.io.ply import read_points, write_points

__all__ = ["atomic_path", "read_points", "write_points"]
