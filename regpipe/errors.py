"""The exceptions that regpipe raises on purpose. Each message is one line that names the cause."""

import errno
import re

OUT_OF_MEMORY = "out of memory; free some, or use fewer --threads or --workers"

# How the loader, Python's threads, C++, ONNX Runtime and torch say it.
_NO_MEMORY = re.compile(
    r"failed to map segment|cannot map zero-fill|(cannot|can't|failed to) allocate|bad_alloc"
    r"|out of memory|can't start new thread|pthread_create failed",
    re.IGNORECASE,
)


class RegpipeError(Exception):
    """Base class. The command line prints the message and exits with status 1."""


class InputError(RegpipeError, ValueError):
    """A file, folder or array cannot be used."""


class OutputError(RegpipeError):
    """A result cannot be written where or how it was asked for."""


class ConfigError(RegpipeError, ValueError):
    """A setting is unknown or out of range."""


class DependencyError(RegpipeError, ImportError):
    """A library is missing. The message gives the command that installs it."""


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__cause__ or error.__context__)] if error else []


def is_out_of_memory(error: BaseException) -> bool:
    return any(isinstance(e, MemoryError) or _NO_MEMORY.search(str(e)) for e in _causes(error))


def is_out_of_space(error: BaseException) -> bool:
    codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return any(isinstance(e, OSError) and e.errno in codes for e in _causes(error))
