"""Writes that either finish or leave nothing behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regpipe.errors import OutputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same extension, and rename it to `path` on success."""
    final = Path(os.path.realpath(path))  # write through a link, as open() does
    temporary = final.with_name(f".{final.stem[:40]}.{os.urandom(4).hex()}{final.suffix}")
    try:
        yield temporary
        temporary.replace(final)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({error.strerror or error})") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
