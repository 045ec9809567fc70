"""Writes that either finish or leave nothing behind, and never land on an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regpipe.errors import OutputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same extension, and rename it to `path` on success."""
    given = Path(path)
    final = Path(os.path.realpath(path))  # write through a link, as open() does
    extension = "".join(suffix[:10] for suffix in given.suffixes[-2:])  # as in .pcd.bin
    temporary = final.parent / f".{final.stem[:40]}.{os.urandom(4).hex()}{extension}"
    try:
        if given.is_char_device() or given.is_fifo():  # a rename would replace /dev/null itself
            yield given
            return
        temporary.touch()  # libraries hide the reason when they cannot create a file
        yield temporary
        if final.is_file():
            temporary.chmod(final.stat().st_mode)
        temporary.replace(final)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({error.strerror or error})") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_destination(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path, for a file of any kind, that cannot be written or is one of the inputs."""
    final = Path(os.path.realpath(path))
    if not os.path.isdir(final.parent):  # noqa: PTH112 (Path.is_dir raises without permission)
        raise OutputError(f"{path}: the folder {final.parent} does not exist")
    if not os.access(final if os.path.lexists(final) else final.parent, os.W_OK):
        raise OutputError(f"{path}: no permission to write there")
    if final.is_dir():
        raise OutputError(f"{path}: is a folder; give a file name")
    for source in inputs:
        with suppress(OSError):
            if final.samefile(source):
                raise OutputError(f"{path}: would overwrite the input {source}; give another name")
