"""How a table of text is laid out: its separator, its decimal mark and its first row."""

import csv
import re
import unicodedata
from collections import Counter
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io.columns import Columns, certain_axes, find_header, with_names

MISSING = ("", "na", "n/a", "#n/a", "null", "none")

_SAMPLE = 30  # lines from the start, and as many from further on
_DELIMITERS = (";", "\t", "|", None, ",")  # None is any run of white space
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


def _value(cell: str) -> float:
    """A cell's number, with either decimal mark; NaN for text."""
    values = (number(cell, mark) for mark in ",.")
    return min((value for value in values if value is not None), key=abs, default=np.nan)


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


def find_layout(lines: list[str], given: Columns | None, is_pts: bool) -> Layout:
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
    header = find_header(titles, partial(split, delimiter=delimiter), delimiter, table[0], numeric)
    if given and (given.override or not header.axes):
        header = with_names(header, given.names, len(usual))
    names, axes, in_degrees = header
    if not axes:
        values = [[_value(cell) for cell in row] for row in table]
        axes = certain_axes(header, np.array(values), table[0], delimiter, is_pts and bool(titles))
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
