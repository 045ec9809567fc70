"""How a table of text is laid out: its separator, decimal mark, header and coordinate columns."""

import csv
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from regpipe.errors import InputError
from regpipe.io.fields import plain_name

MISSING = ("", "na", "n/a", "#n/a", "null", "none")

_SAMPLE = 200  # lines
_DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of white space
_UNITS = re.compile(r"\s*[(\[][^()\[\],;\t]*[)\]]")
_HEIGHT = "z|elevation|elev|height|h|altitude|alt|rl|höhe|hoehe"
_AXIS_NAMES = (  # in order of preference
    [
        f"(p|pos|position|points?|coords?|cartesian)?{axis}(coord.*|pos.*|[cm]?m|ft)?"
        for axis in "xyz"
    ],
    [f"points{index}" for index in range(3)],  # ParaView
    ["(x|e|east|easting|rechtswert)m?", "(y|n|north|northing|hochwert)m?", f"({_HEIGHT})m?"],
    ["lon|long|lng|longitude", "lat|latitude", f"({_HEIGHT})m?"],
)
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(nan|inf|infinity|(([1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+|\d+)"
        rf"([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?)",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}


class Layout(NamedTuple):
    delimiter: str | None
    decimal: str
    first_row: int  # index of the first line of data
    width: int
    axes: list[int]
    names: list[str]  # one a column, or none
    in_degrees: bool


def split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def number(cell: str, decimal: str) -> float | None:
    """The value of a cell, which may have thousands separators; None if it is no number."""
    cell = cell.replace("\u2212", "-")
    if not _NUMBERS[decimal].fullmatch(cell):
        return None
    return float(re.sub(rf"[^-+\w{decimal}]", "", cell).replace(",", "."))


def _is_number(cell: str) -> bool:
    cell = cell.replace("\u2212", "-")
    return bool(_NUMBERS["."].fullmatch(cell) or _NUMBERS[","].fullmatch(cell))


def find_layout(lines: list[str]) -> Layout:
    """The layout that the first lines of a file show."""
    filled = [index for index, line in enumerate(lines[: 50 * _SAMPLE]) if line.strip(" \t\n,;")]
    sample = sorted({*filled[:_SAMPLE], *filled[:: len(filled) // 20 + 1]})
    delimiter, rows = _find_delimiter({index: lines[index] for index in sample})
    patterns = {index: tuple(map(_is_number, cells)) for index, cells in rows.items()}
    data = [index for index, pattern in patterns.items() if sum(pattern) >= 3]
    usual = Counter(patterns[index] for index in reversed(data)).most_common(1)[0][0]
    numeric = [column for column, is_number in enumerate(usual) if is_number]

    def is_data(index: int) -> bool:  # a damaged first row must not pass for a title
        cells = [rows[index][column] for column in numeric if column < len(rows[index])]
        return sum(map(_is_number, cells)) >= 2 and (_is_number(cells[0]) or not cells[0])

    first_row = next(filter(is_data, rows))
    table = [rows[index] for index in data if patterns[index] == usual]
    titles = [lines[index] for index in rows if index < first_row]
    names, axes, in_degrees = _find_header(titles, delimiter, table[0], numeric)
    if not axes:
        axes = numeric[:3]
        if len(numeric) > 3 and _counts_up([row[axes[0]] for row in table]):
            raise InputError(
                f"column {axes[0] + 1} looks like point numbers, and the order of the others is "
                "not stated; add a first line that names the columns, such as: id x y z"
            )
    decimal = _find_decimal([row[column] for row in table for column in axes])
    return Layout(delimiter, decimal, first_row, len(usual), axes, names, in_degrees)


def _find_delimiter(lines: dict[int, str]) -> tuple[str | None, dict[int, list[str]]]:
    """The first separator that splits most lines into three numbers or more, and the cells."""
    best, best_count = None, 0
    for delimiter in _DELIMITERS:
        if delimiter and not any(delimiter in line for line in lines.values()):
            continue
        rows = {index: split(line, delimiter) for index, line in lines.items()}
        widths = [len(cells) for cells in rows.values() if sum(map(_is_number, cells)) >= 3]
        count = Counter(widths).most_common(1)[0][1] if widths else 0
        if count > 0.9 * len(lines):
            return delimiter, rows
        if count > 1.1 * best_count:
            best, best_count = (delimiter, rows), count
    if best is None:
        raise InputError("has no points: no line holds three numbers")
    return best


def _find_decimal(cells: list[str]) -> str:
    fits = [mark for mark in ".," if all(number(cell, mark) is not None for cell in cells)]
    if len(fits) != 2:
        return max(".,", key=lambda mark: sum(number(cell, mark) is not None for cell in cells))
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and len(with_comma) < 0.9 * len(cells):
        raise InputError(
            f"the comma in {with_comma[0]!r} may mark decimals or thousands; "
            "save the file without thousands separators, or with decimal points"
        )
    return "," if with_comma else "."


def _counts_up(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(cell.isdecimal() for cell in cells):
        return False
    return all(int(first) < int(second) for first, second in pairwise(cells))


def _find_header(
    titles: list[str], delimiter: str | None, row: list[str], numeric: list[int]
) -> tuple[list[str], list[int], bool]:
    """The columns' names, which of them are x, y and z, and whether those are degrees."""
    width = max(column for column, cell in enumerate(row) if cell) + 1
    unknown: list[str] = []
    for line in reversed(titles):
        line = line.lstrip(" #/%")
        names = split(line if delimiter else _UNITS.sub("", line), delimiter)
        if len(names) < 3:
            names = re.split(r"[\s,;]+", _UNITS.sub("", line).strip())
        axes, in_degrees = _find_axes(names)
        if axes and width <= len(names) and not (delimiter is None and len(names) > width):
            if max(axes) < len(row):
                return (names + [""] * len(row))[: len(row)], axes, in_degrees
        elif axes and delimiter is None and axes == list(range(axes[0], axes[0] + 3)):
            if axes[0] == 0 or width == 3:  # names with spaces in them, or words around x y z
                return [], numeric[:3], in_degrees
        if axes:
            raise InputError(f"its header names {len(names)} columns, but its rows have {width}")
        if delimiter and not unknown and len(names) == len(row) and all(names[1:width]):
            unknown = names
    if unknown and (
        len(numeric) > 3 or any(plain_name(name) in ("x", "y") for name in unknown[2:])
    ):
        raise InputError(f"has no columns named x, y and z, only: {', '.join(unknown)}")
    return unknown, [], False


def _find_axes(names: list[str]) -> tuple[list[int], bool]:
    plain = [plain_name(_UNITS.sub("", name)) for name in names]
    for patterns in _AXIS_NAMES:
        found = [[i for i, name in enumerate(plain) if re.fullmatch(p, name)] for p in patterns]
        if all(found):
            axes = [min(columns, key=lambda column: len(plain[column])) for columns in found]
            return axes, patterns is _AXIS_NAMES[-1]
    return [], False
