"""How a table of text is laid out: its separator, decimal mark, header and coordinate columns."""

import csv
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from regpipe.errors import InputError
from regpipe.io.fields import plain_name

MISSING = ("", "na", "n/a", "#n/a", "null", "none")

_SAMPLE = 30  # lines from the start, and as many from further on
_DELIMITERS = (";", "\t", "|", None, ",")  # None is any run of white space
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
        rf"([{mark}]\d+)?|{bare})(e[-+]?\d+)?)",
        re.IGNORECASE,
    )
    for mark, group, bare in ((".", ",", r"\.\d+|\d+\."), (",", ".", r"\d+"))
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
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"(?!\S)|(\S+)', line)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def number(cell: str, decimal: str) -> float | None:
    """The value of a cell, which may have thousands separators; None if it is no number."""
    cell = _plain_digits(cell)
    if not _NUMBERS[decimal].fullmatch(cell):
        return None
    return float(re.sub(rf"[^-+\w{decimal}]", "", cell).replace(",", "."))


def _is_number(cell: str) -> bool:
    return any(_NUMBERS[mark].fullmatch(_plain_digits(cell)) for mark in ".,")


def _plain_digits(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def join_quoted(lines: list[str]) -> list[str]:
    """Make one line of a row whose quoted cell has line breaks. Empty lines keep the numbering."""
    lines = list(lines)
    unpaired = [index for index, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for first, last in pairwise(unpaired):
        opens = re.search(r'(^|[,;\t| ])"([^"]|"")*$', lines[first])
        if opens and last - first < 20 and re.match(r'([^"]|"")*"[,;\s|]', lines[last] + "\n"):
            lines[first : last + 1] = ["".join(lines[first : last + 1])] + ["\n"] * (last - first)
    return lines


def find_layout(lines: list[str]) -> Layout:
    """The layout that the first lines of a file show."""
    filled = [index for index, line in enumerate(lines[:2000]) if line.strip(" \t\n,;")]
    spread = filled[:: len(filled) // _SAMPLE + 1]
    sample = sorted({*filled[:_SAMPLE], *spread, *filled[-3:]})
    delimiter, rows = _find_delimiter([lines[index] for index in sample])
    patterns = [tuple(map(_is_number, cells)) for cells in rows]
    usual = Counter(p for p in reversed(patterns) if sum(p) >= 3).most_common(1)[0][0]
    numeric = [column for column, is_number in enumerate(usual) if is_number]
    table = [cells for cells, pattern in zip(rows, patterns, strict=True) if pattern == usual]

    def is_data(index: int) -> bool:  # a damaged first row must not pass for a title
        row = split(lines[index], delimiter)
        cells = [row[column] for column in numeric if column < len(row)]
        if sum(map(_is_number, cells)) < 2:
            return False
        fits = delimiter and len(row) == len(usual) and not cells[0].startswith(("# ", "//"))
        return bool(fits or _is_number(cells[0]) or cells[0].lstrip("-")[:1].isdigit())

    first_row = next(filter(is_data, filled))
    titles = [lines[index] for index in filled if index < first_row]
    names, axes, in_degrees = _find_header(titles, delimiter, table[0], numeric)
    if not axes:
        axes = numeric[:3]
        if len(numeric) > 3 and _starts_with_labels([row[axes[0] :] for row in table]):
            raise InputError(
                f"column {axes[0] + 1} looks like point numbers, and the order of the others is "
                "not stated; add a first line that names the columns, such as: id x y z"
            )
    decimal = _find_decimal([row[column] for row in table for column in axes])
    return Layout(delimiter, decimal, first_row, len(usual), axes, names, in_degrees)


def _find_delimiter(lines: list[str]) -> tuple[str | None, list[list[str]]]:
    """The first separator that splits most lines into three numbers or more, and the cells."""
    best, best_count = None, 0
    for delimiter in _DELIMITERS:
        if delimiter and not any(delimiter in line for line in lines):
            continue
        rows = [split(line, delimiter) for line in lines]
        widths = [len(cells) for cells in rows if sum(map(_is_number, cells)) >= 3]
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


def _starts_with_labels(table: list[list[str]]) -> bool:
    """Whether the first column counts up, or holds distinct integers beside decimals."""
    if len(table) < 3 or not all(row[0].isdecimal() for row in table):
        return False
    labels = [int(row[0]) for row in table]
    beside_decimals = not all(row[1].lstrip("-").isdecimal() for row in table)
    return len(set(labels)) == len(labels) and (beside_decimals or labels == sorted(labels))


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
        if axes:
            names = names[: len(row)] if delimiter else names
            if width <= len(names) <= len(row) and max(axes) < len(row):
                return (names + [""] * len(row))[: len(row)], axes, in_degrees
            in_order = axes == list(range(axes[0], axes[0] + 3)) and (axes[0] == 0 or width == 3)
            if delimiter is None and in_order:  # names with spaces in them, or words around x y z
                return [], numeric[:3], in_degrees
            raise InputError(f"its header does not fit its rows of {width} values: {line.strip()}")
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
