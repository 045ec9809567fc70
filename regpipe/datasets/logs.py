"""3DMatch's gt.log and gt.info: a header `i j n`, then a square matrix, for each pair."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.io import atomic_path
from regpipe.io.decoding import open_text
from regpipe.io.formats import naming

Log = dict[tuple[int, int], np.ndarray]  # by (i, j); a pose maps fragment j into fragment i


def _numbers(number: int, cells: list[str], count: int, kind: type, what: str) -> list:
    try:
        if len(cells) == count:
            return [kind(cell) for cell in cells]
    except ValueError:
        pass
    raise InputError(f"line {number} should be {what}, but is {' '.join(cells)[:60]!r}")


def read_log(path: Path, size: int = 4) -> Log:
    """The matrices as they stand, in the file's order. A gt.info has `size` 6."""
    log: Log = {}
    with naming(path), open_text(path) as stream:
        lines = [(number, line.split()) for number, line in enumerate(stream, 1) if line.strip()]
        for start in range(0, len(lines), size + 1):
            header, *rows = lines[start : start + size + 1]
            i, j, _ = _numbers(*header, 3, int, "a header `i j n`")
            if len(rows) < size:
                raise InputError(f"is cut off in the matrix of pair {i} {j}")
            if (i, j) in log:
                raise InputError(f"line {header[0]} repeats pair {i} {j}")
            log[i, j] = np.array([_numbers(*row, size, float, f"{size} numbers") for row in rows])
    return log


def write_log(path: Path, log: Mapping[tuple[int, int], np.ndarray], fragments: int) -> None:
    lines = []
    for (i, j), matrix in log.items():
        lines += [f"{i}\t{j}\t{fragments}", *("\t".join(map(repr, row)) for row in matrix.tolist())]
    with atomic_path(path) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in lines))
