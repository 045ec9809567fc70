"""Transforms as four lines of four numbers, which CloudCompare and `numpy.loadtxt` read."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io import stretch
from regpipe.io.atomic import PathLike, atomic_path
from regpipe.io.decoding import decoded
from regpipe.io.formats import naming
from regpipe.io.guards import check_file

_LONGEST = 2**16  # bytes
_LAST_ROW = [0.0, 0.0, 0.0, 1.0]


def write_matrix(path: PathLike, matrix: np.ndarray) -> None:
    """Write every digit: at map coordinates, a rotation's tenth decimal is a millimetre."""
    rows = np.asarray(matrix, np.float64).reshape(4, 4)
    lines = (" ".join(np.format_float_positional(v, trim="0") for v in row) for row in rows)
    with atomic_path(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n")


def read_matrix(path: PathLike, *, rigid: bool = False) -> np.ndarray:
    """The (4, 4) transform in a file, as it stands. Unless `rigid`, it may scale."""
    with naming(path):
        if not Path(path).is_fifo() and not Path(path).is_char_device():
            check_file(Path(path))
        with Path(path).open("rb") as file:  # once, since it may be a pipe
            lines = decoded(io.BytesIO(file.read(_LONGEST)))
        rows = [row for line in lines if (row := _numbers(line.rstrip("\n")))]
        values = [value for row in rows for value in row]
        if [len(row) for row in rows] not in ([4] * 4, [16], [12]):  # KITTI: 12 on one line
            raise InputError(
                f"is not a 4x4 matrix: it needs 4 lines of 4 numbers, and has {len(rows):,} "
                f"with {len(values):,} in all"
            )
        matrix = np.array(values + _LAST_ROW)[:16].reshape(4, 4)
        _check(matrix, rigid)
    matrix[3] = _LAST_ROW
    return matrix


def check_matrix(values: object, name: str, *, rigid: bool = True) -> np.ndarray:
    """A caller's transform as a (4, 4) float64 array. Messages start with `name`."""
    with naming(name):
        matrix = np.array(values, np.float64)
        if matrix.shape != (4, 4):
            raise InputError(f"has the shape {matrix.shape}; a transform needs the shape (4, 4)")
        _check(matrix, rigid)
    return matrix


def _numbers(line: str) -> list[float]:
    """The numbers on a line; none on a title or a comment."""
    line = re.sub(r"""[\[\]"']|#.*""", " ", line).strip(" \t,;")
    has_decimal_commas = "." not in line and re.search(r"[^,\s][\s;]+[^,\s]", line)
    cells = re.split(r"[\s,;]+", line.replace(",", ".") if has_decimal_commas else line)
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        return []


def _check(matrix: np.ndarray, is_rigid: bool) -> None:
    wrong = "is not a rigid transform" + ("" if is_rigid else ", nor one with a scale")
    if not np.isfinite(matrix).all():
        raise InputError("the matrix holds NaN or infinity")
    if np.abs(matrix[3] - _LAST_ROW).max() > 1e-6:
        hint = "; it looks transposed" if np.array_equal(matrix[:, 3], _LAST_ROW) else ""
        raise InputError(f"{wrong}: its last row is not 0 0 0 1{hint}")
    if is_rigid and not stretch.is_rigid(matrix):
        factor = max(stretch.stretches(matrix), key=lambda factor: abs(factor - 1))
        raise InputError(f"{wrong}: it scales lengths by {factor:.4g}")
    if stretch.is_singular(matrix):
        raise InputError(f"{wrong}: it flattens the points")
    if np.linalg.det(matrix[:3, :3]) < 0:
        raise InputError(f"{wrong}: it mirrors")
    if stretch.shears(matrix):
        raise InputError(f"{wrong}: it shears, or scales x and y differently")


def as_matrix(given: Any, name: str) -> np.ndarray:
    """A checked 4x4, which may scale, from its file or its values."""
    is_file = isinstance(given, str | Path)
    return read_matrix(given) if is_file else check_matrix(given, name, rigid=False)
