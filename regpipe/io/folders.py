"""Folders that results go into."""

from pathlib import Path

from regpipe.errors import OutputError


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: the folder cannot be made ({error.strerror})") from error
    return path
