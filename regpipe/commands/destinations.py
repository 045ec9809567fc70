"""Where a command that takes many files writes each one's result."""

import os
from pathlib import Path

from regpipe.errors import OutputError


def destinations(files: tuple[Path, ...], folder: Path, suffix: str) -> dict[Path, Path]:
    """Each input by its output. Subfolders are kept, since data sets repeat their file names."""
    root = os.path.commonpath([file.parent.resolve() for file in files])
    sources: dict[Path, Path] = {}
    for file in files:
        path = folder / file.parent.resolve().relative_to(root) / f"{file.stem}{suffix}"
        if sources.setdefault(path, file) != file:
            raise OutputError(f"{sources[path]} and {file} would both be written to {path}")
    return sources
