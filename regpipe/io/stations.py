"""One station of a file that has several, as a scan of its own."""

import os
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class StationPath(os.PathLike[str]):
    """It goes wherever a path is read. Its points are in the file's frame, as in the whole file."""

    path: str | os.PathLike[str]
    number: int  # from 0, in the file's order
    name: str = ""
    size: int = 0  # rows
    pose: np.ndarray | None = None  # (4, 4) as stored, from the scanner's frame to the file's

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return f"{os.fspath(self.path)}#{self.number}" + f" ({self.name})" * bool(self.name)
