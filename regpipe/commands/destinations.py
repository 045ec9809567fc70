"""Where a command writes, and which files it may replace there."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from regpipe.errors import OutputError


class Outputs(NamedTuple):
    """A command replaces what it wrote itself from one of the same scans, and nothing else."""

    command: str
    scans: Sequence[Any]  # paths
    overwrite: bool

    def check(self, *paths: Path | None) -> None:
        from regpipe.io import ledger

        for path in () if self.overwrite else _filled(paths):
            if not ledger.is_output_of(path, self.command, self.scans):
                raise OutputError(
                    f"{path}: exists, and is not what `regpipe {self.command}` wrote from these "
                    "scans; give another name, or --overwrite to replace it"
                )

    def written(self, path: Path, notes: Iterable[str] = ()) -> None:
        """Remember a new output, and print the notes on what it could not hold."""
        from regpipe.io import ledger

        ledger.record(path, self.command, self.scans)
        for note in notes:
            click.echo(f"{path}: {note}", err=True)

    def skipped(self, *paths: Path | None) -> None:
        """Warn of files that could be taken for this run's result."""
        for path in _filled(paths):
            click.echo(
                f"{path}: is still there from before; it is not this run's result.", err=True
            )


def _filled(paths: Iterable[Path | None]) -> list[Path]:
    """The files with something in them. A device or an empty file has nothing to lose."""
    return [path for path in paths if path and path.is_file() and path.stat().st_size]


def destinations(files: tuple[Path, ...], folder: Path, suffix: str) -> dict[Path, Path]:
    """Each input by its output. Subfolders are kept, since data sets repeat their file names."""
    root = os.path.commonpath([file.parent.resolve() for file in files])
    sources: dict[Path, Path] = {}
    for file in files:
        path = folder / file.parent.resolve().relative_to(root) / f"{file.stem}{suffix}"
        if sources.setdefault(path, file) != file:
            raise OutputError(f"{sources[path]} and {file} would both be written to {path}")
    return sources
