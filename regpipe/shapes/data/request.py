"""What a loader is asked for, and what the loaders share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from rich.console import Console
from rich.progress import track

from regpipe.config import nearest_name
from regpipe.errors import InputError
from regpipe.io.formats import naming
from regpipe.shapes.config import ShapeTask
from regpipe.shapes.data.shape_set import Up


@dataclass(frozen=True)
class Request:
    task: ShapeTask
    split: Literal["train", "test"]
    points: int
    only: tuple[str, ...] = ()  # class names; all if empty
    up: Up | None = None  # the files' vertical axis; the layout's own if unset

    def choose(self, classes: Sequence[str]) -> list[str]:
        for name in self.only:
            if name not in classes:
                nearest = nearest_name(name, classes)
                raise InputError(f"the data has no class '{name}'; did you mean '{nearest}'?")
        return [name for name in classes if name in self.only or not self.only]

    def reading[Item](self, items: Sequence[Item]) -> Iterable[Item]:
        """The items, with a progress bar on a terminal."""
        console = Console(stderr=True)
        title = f"Reading the {self.split} shapes"
        return track(items, title, console=console, transient=True, disable=not console.is_terminal)


def read_lines(path: Path) -> list[str]:
    with naming(path):
        text = path.read_text(encoding="utf-8", errors="replace")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if not lines:
            raise InputError("is empty")
        return lines


def read_table(
    path: Path, columns: int, delimiter: str | None = None, most: int | None = None
) -> np.ndarray:
    """A release's text file of numbers, which has a fixed layout: (rows, columns) float32."""
    lines = read_lines(path)[:most]
    try:
        return np.loadtxt(lines, np.float32, delimiter=delimiter, usecols=range(columns), ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: is not a table of {columns} numbers a line") from error
