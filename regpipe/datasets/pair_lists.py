"""Lists of pairs to register, and the table in which users write their own."""

import codecs
import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io.formats import naming
from regpipe.io.matrix import check_matrix

MATRIX_COLUMNS = [f"t{row}{column}" for row in range(4) for column in range(4)]


class PoseLimits(NamedTuple):
    degrees: float
    metres: float


@dataclass(frozen=True, eq=False)
class ListedPair:
    source: int
    target: int
    reference: np.ndarray | None = None  # (4, 4): maps the source into the target's frame
    information: np.ndarray | None = None  # (6, 6) from gt.info, translation first
    tolerance: float | None = None
    overlap: float | None = None


@dataclass(frozen=True, eq=False)
class PairList:
    """One scene of a benchmark."""

    name: str
    folder: Path
    names: dict[int, str]  # each scan's path from `folder`, by its number
    pairs: list[ListedPair]
    is_log: bool  # from a gt.log: in metres, and scored by 3DMatch's protocol
    limits: PoseLimits | None = None  # of a protocol that scores every pair by its pose instead

    def file(self, number: int) -> Path:
        return self.folder / self.names[number]

    def is_consecutive(self, pair: ListedPair) -> bool:
        return self.is_log and not self.limits and abs(pair.source - pair.target) <= 1


def _decode(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError("is a workbook or an archive; save the list as CSV")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8") from error


def _rows(text: str) -> dict[int, dict[str, str]]:
    """Each row's filled cells by column, by line number."""
    for delimiter in "\t,; ":
        stream = io.StringIO(text, newline=None)
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"is not a table ({error})") from error
        filled = ((number, cells) for number, cells in lines if any(cells))
        header = [cell.lower() for cell in next(filled, (0, []))[1]]
        if {"source", "target"} <= set(header):
            break
    else:
        raise InputError("its first line must name the columns, among them source and target")
    rows = {}
    for number, cells in filled:
        if any(cells[len(header) :]):
            raise InputError(f"line {number} has more cells than the {len(header)} columns")
        rows[number] = {name: cell for name, cell in zip(header, cells, strict=False) if cell}
    return rows


def _number(row: dict[str, str], column: str) -> float | None:
    if column not in row:
        return None
    cell = row[column].replace(",", ".")
    try:
        value = float(cell.removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{column} is {row[column]!r}, not a number")
    return value


def _reference(row: dict[str, str]) -> np.ndarray | None:
    if not row.keys() & MATRIX_COLUMNS:
        return None
    row = {"t30": "0", "t31": "0", "t32": "0", "t33": "1"} | row
    if missing := [column for column in MATRIX_COLUMNS if column not in row]:
        raise InputError(f"the reference pose lacks {', '.join(missing)}")
    values = [_number(row, column) for column in MATRIX_COLUMNS]
    return check_matrix(np.reshape(np.array(values), (4, 4)), "the reference pose")


def _scan_number(row: dict[str, str], column: str, folder: Path, numbers: dict[str, int]) -> int:
    if column not in row:
        raise InputError(f"has no {column}")
    if not (folder / row[column]).is_file():
        raise InputError(f"the {column} {str(folder / row[column])!r} does not exist")
    return numbers.setdefault(row[column], len(numbers))


def read_pair_list(path: Path) -> PairList:
    """Scans are numbered from 0 in the order in which the list first names them."""
    path = path.absolute()
    numbers: dict[str, int] = {}
    pairs: dict[tuple[int, int], ListedPair] = {}
    with naming(path):
        for line, row in _rows(_decode(path.read_bytes())).items():
            with naming(f"line {line}"):
                source = _scan_number(row, "source", path.parent, numbers)
                target = _scan_number(row, "target", path.parent, numbers)
                if (source, target) in pairs:
                    raise InputError("repeats an earlier pair")
                tolerance, overlap = _number(row, "tolerance"), _number(row, "overlap")
                if tolerance is not None and tolerance <= 0:
                    raise InputError("the tolerance must be above 0")
                pair = ListedPair(source, target, _reference(row), None, tolerance, overlap)
                pairs[source, target] = pair
        if not pairs:
            raise InputError("lists no pairs")
    name = path.parent.resolve().name if path.stem == "pairs" else path.stem
    return PairList(name, path.parent, dict(enumerate(numbers)), list(pairs.values()), False)
