"""How commands read scans: the names of a table's columns, and progress through large files."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click


def with_columns(files: Sequence[Path], columns: Sequence[str]) -> list[Any]:
    """The files, each table among them with the names that --columns gives it."""
    if not columns:
        return list(files)
    from regpipe.io.columns import TABLE_SUFFIXES, Table

    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    named: dict[Path, Table] = {}
    for value in sorted(columns, key=lambda value: "=" in value):
        file, _, names = value.rpartition("=")
        meant = [t for t in tables if not file or os.path.realpath(t) == os.path.realpath(file)]
        if not meant:
            raise click.UsageError(f"--columns {value}: no such text table or .bin is an input.")
        # Among several tables, one that names its own columns was hardly meant.
        named |= {table: Table(table, names, override=len(meant) == 1) for table in meant}
    return [named.get(file, file) for file in files]


def show_progress() -> None:
    """A bar on a terminal for each pass over a large file, until the command ends."""
    from regpipe.io.progress import watching

    if not (sys.stderr and sys.stderr.isatty()):
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    lock = threading.Lock()  # Two scans are read at once.

    @contextmanager
    def bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
        with lock:
            task = bars.add_task(escape(click.format_filename(title)), total=total)
            bars.start()
        try:
            yield lambda rows: bars.advance(task, rows)
        finally:
            with lock:
                bars.remove_task(task)
                if not bars.tasks:
                    bars.stop()

    context = click.get_current_context()
    context.with_resource(watching(bar))
    context.call_on_close(bars.stop)
