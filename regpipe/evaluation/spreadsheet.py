"""Text and tables for people to open."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from regpipe.io import atomic_path


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, "utf-8", "backslashreplace")


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return int(value) if isinstance(value, bool) else value


def write_rows(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with (
        atomic_path(path) as temporary,
        # Without the byte order mark, Excel misreads every name that is not ASCII.
        temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as stream,
    ):
        csv.writer(stream).writerows(map(_cell, row) for row in rows)
