"""Tables of text: XYZ, PTS, TXT, ASC and CSV."""

import csv
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io import fields as named
from regpipe.io import records
from regpipe.io.cloud import Cloud, Crs, Fields
from regpipe.io.columns import Columns
from regpipe.io.decoding import CODE_PAGES, create_text, open_text
from regpipe.io.guards import MAX_POINTS, check_count, check_last_line
from regpipe.io.text_layout import MISSING, Layout, find_layout, join_quoted, number, split

_BLOCK = 2**19  # characters
_COMMENTS = ("#", "//", "%")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_TOTALS = re.compile(r'"?(grand total|totals?|sum|average|mean):?"?[,;\t]', re.IGNORECASE)
_TEXT = np.dtypes.StringDType()


class _CodePage(NamedTuple):
    """A copy of the table gets it too, so that its labels keep their bytes."""

    name: str


def read(path: Path, fields: bool, columns: Columns | None = None) -> Cloud:
    is_pts = path.suffix.lower() == ".pts"
    with open_text(path) as stream:
        lines, encoding = join_quoted(_next_lines(stream)), stream.encoding
        if any("\0" in line for line in lines[:20]):
            raise InputError("is not a text file, or is UTF-16 without a byte-order mark")
        layout = find_layout(lines, columns, is_pts)
        check_last_line(path, partial(split, delimiter=layout.delimiter))
        # Each scan in a PTS starts with a line that holds its number of points.
        claims = [int(line) for line in lines[: layout.first_row] if line.strip().isdecimal()]
        check_count(sum(claims) * is_pts, path.stat().st_size // 6)
        others = [c for c in range(layout.width) if fields and c not in layout.axes]
        line_number, lines = layout.first_row + 1, lines[layout.first_row :]
        points, cells = [], []
        while lines:
            rows = _parse_fast(lines, layout, others)
            if rows is None:
                rows = _parse_carefully(lines, line_number, layout, claims if is_pts else None)
            points.append(np.stack([rows[f"f{column}"] for column in layout.axes], axis=1))
            cells.append([_as_text(rows[f"f{column}"]) for column in others])
            line_number += len(lines)
            if line_number > MAX_POINTS:
                raise InputError(f"has more lines than the limit of {MAX_POINTS:,}; split it")
            lines = _next_lines(stream)

    cloud = Cloud(np.concatenate(points), crs=Crs(in_degrees=True) if layout.in_degrees else None)
    check_count(sum(claims) * is_pts, len(cloud.points))
    joined = dict(zip(others, map(np.concatenate, zip(*cells, strict=True)), strict=True))
    cloud.fields = _named(joined, layout)
    cloud.native = _CodePage(encoding) if encoding in CODE_PAGES else None
    return cloud


def _next_lines(stream: IO[str]) -> list[str]:
    """A block of lines, without the row of totals that a spreadsheet may end with."""
    lines = stream.readlines(_BLOCK)
    lines[-5:] = ["\n" if _TOTALS.match(line) else line for line in lines[-5:]]
    return lines


def _row_dtype(layout: Layout, kept: range | list[int]) -> np.dtype:
    kinds = ["O" if column in kept else "U1" for column in range(layout.width)]
    return np.dtype(",".join("f8" if c in layout.axes else k for c, k in enumerate(kinds)))


def _parse_fast(lines: list[str], layout: Layout, others: list[int]) -> np.ndarray | None:
    """A block of regular rows; None if any line needs a closer look."""
    parse = partial(records.parse_lines, delimiter=layout.delimiter, comments=None, quotechar='"')
    dtype = _row_dtype(layout, others)
    try:
        if layout.decimal == ".":
            rows = parse(lines, dtype)
        else:  # a point is a thousands separator here, and must not parse
            rows = parse("".join(lines).replace(".", "?").replace(",", ".").split("\n"), dtype)
            if others:
                cells = [f"f{column}" for column in others]
                rows[cells] = parse(lines, ",".join("O" * layout.width))[cells]
    except ValueError:
        return None
    # A stray quote mark swallows the lines after it.
    is_complete = len(rows) == len(lines) or len(rows) == sum(not s.isspace() for s in lines)
    return rows if is_complete else None


def _parse_carefully(
    lines: list[str], first_number: int, layout: Layout, claims: list[int] | None
) -> np.ndarray:
    """Skip what holds no point, and name the line of whatever else is wrong."""
    rows = []
    for line_number, line in enumerate(join_quoted(lines), first_number):
        cells = split(line, layout.delimiter)
        row: list = (cells + [""] * layout.width)[: layout.width]
        values = [number(row[column], layout.decimal) for column in layout.axes]
        wrong = [row[c] for c, value in zip(layout.axes, values, strict=True) if value is None]
        if wrong:
            if claims is not None and line.strip().isdecimal():
                claims.append(int(line))
                continue
            is_words = len(wrong) == 3 and not any(c.isdigit() or c == "\0" for c in "".join(wrong))
            if is_words or line.lstrip().startswith(_COMMENTS):
                continue
        # Rows may leave out empty cells at their end, unless the file stops there.
        is_short = len(cells) <= max(layout.axes) or (
            len(cells) < layout.width and line[-1] != "\n"
        )
        has_more = any(cells[layout.width :]) and not cells[layout.width].startswith(_COMMENTS)
        if layout.delimiter is None and layout.width - 1 not in layout.axes and has_more:
            has_more = max(layout.axes) > 2 or number(row[-1], layout.decimal) is not None
            row[-1] = " ".join(cells[layout.width - 1 :])  # a label with spaces in it
        if is_short or has_more:
            cause = "is damaged" if line[-1] == "\n" or has_more else "is cut off"
            raise InputError(
                f"{cause}: line {line_number:,} has {len(cells)} values, not {layout.width}"
            )
        if bad := [cell for cell in wrong if cell.lower() not in MISSING or line[-1] != "\n"]:
            raise InputError(f"line {line_number:,} has {bad[0][:40]!r} in place of a coordinate")
        for column, value in zip(layout.axes, values, strict=True):
            row[column] = np.nan if value is None else value
        rows.append(tuple(row))
    return np.array(rows, _row_dtype(layout, range(layout.width)))


def _as_text(cells: np.ndarray) -> np.ndarray:
    """Compact strings, unless the cells hold bytes that are not UTF-8."""
    try:
        return np.strings.strip(cells.astype(_TEXT))
    except UnicodeError, TypeError:
        return cells


def _named(columns: dict[int, np.ndarray], layout: Layout) -> Fields:
    typed = {
        c: _typed(cells, layout.decimal) for c, cells in columns.items() if (cells != "").any()
    }
    if not layout.names:
        return named.name_columns(typed)
    names = named.unique_names(layout.names[column] or f"column_{column + 1}" for column in typed)
    return dict(zip(names, typed.values(), strict=True))


def _typed(cells: np.ndarray, decimal: str) -> np.ndarray:
    """Numbers if that changes none of the cells: the label 007 stays text."""
    if cells.dtype != _TEXT or (np.strings.find(cells, "_") >= 0).any():  # Python reads 1_2 as 12
        return cells
    digits = cells[np.strings.isdigit(cells)]
    if (np.strings.startswith(digits, "0") & (digits != "0")).any():
        return cells
    with suppress(ValueError):
        try:
            integers = cells.astype(np.int64)
        except OverflowError:
            return cells
        return integers.astype(np.uint8) if named.is_whole(integers, 0, 255) else integers
    numbers = np.strings.replace(cells, decimal, ".")
    numbers[(cells == "") | (cells == "NA") | (cells == "#N/A")] = "nan"
    with suppress(ValueError):
        return numbers.astype(float)
    return cells


def write(path: Path, cloud: Cloud) -> list[str]:
    suffix = path.suffix.lower()
    fields, notes = named.flattened(cloud.fields), []
    delimiter = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    is_spaced = delimiter == " "
    encoding = cloud.native.name if isinstance(cloud.native, _CodePage) else "utf-8"
    with create_text(path, encoding) as stream:
        if suffix == ".pts":
            stream.write(f"{len(cloud.points)}\n")
            kept, colours = named.take(fields, "intensity"), named.take_colours(fields)
            if colours and not kept:  # colours are the fifth to seventh columns
                kept = {"intensity": np.zeros(len(cloud.points), np.uint8)}
            fields, notes = kept | colours, named.left_out(fields)
        elif fields or not is_spaced:
            stream.write("# " * is_spaced)
            header = [*named.AXES, *map(_inert, fields)]
            csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerow(header)
        columns = [*cloud.points.T]
        for name, values in fields.items():
            if values.dtype.kind not in "iuf":
                texts = [str(value) for value in values.tolist()]
                inert = [_inert(text) for text in texts]
                if inert != texts:
                    notes.append(f"text in {name} that a spreadsheet would run starts with '")
                values = np.array([text or "-" * is_spaced for text in inert], object)
            columns.append(values)
        records.write_lines(stream, columns, delimiter)
    return notes


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    is_formula = len(text) > 1 and text.startswith(_FORMULA_STARTS) and number(text, ".") is None
    return "'" + text if is_formula else text
