"""Imports that can fail on a user's machine, with the command that fixes each."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from regpipe.errors import DependencyError, is_out_of_memory

OPEN3D_DEBIAN_PACKAGES = "libegl1 libgl1 libgomp1 libidn2-0 libudev1 libusb-1.0-0 libx11-6"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that an optional extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DependencyError(
            f"{error.name} is not installed. In regpipe's source folder, "
            f"run: pip install '.[{extra}]'"
        ) from error


def import_open3d() -> ModuleType:
    """Open3D, whose wheel loads system libraries that a fresh Linux lacks."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError):
            raise
        if is_out_of_memory(error):
            raise MemoryError("Open3D cannot load") from error
        raise DependencyError(
            f"Open3D cannot load ({error}). On Debian or Ubuntu, "
            f"run: sudo apt-get install {OPEN3D_DEBIAN_PACKAGES}"
        ) from error
    return open3d


def require_cuda() -> None:
    with needs_extra("train"):
        import torch
    if not torch.cuda.is_available():
        raise DependencyError(
            f"torch {torch.__version__} finds no CUDA device. Use --device cpu, "
            "or install a CUDA build of torch on a machine with a GPU"
        )
