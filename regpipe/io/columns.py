"""Which columns of a table are x, y and z: by its header, by given names, or beyond doubt."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regpipe.errors import ConfigError, InputError
from regpipe.io.fields import AXES, misfit_as_normals, plain_name, unique_names

TABLE_SUFFIXES = (".xyz", ".pts", ".txt", ".csv", ".tsv", ".asc", ".bin")

_UNITS = re.compile(r"\s*[(\[][^()\[\],;\t]*[)\]]")
_HEIGHT = "z|elevation|elev|height|h|altitude|alt|rl|level|up|u|höhe|hoehe"
_AXIS_NAMES = (  # in order of preference
    [f"(p|pos|position|points?|coords?|cartesian)?{a}(coord.*|pos.*|[cm]?m|ft)?" for a in AXES],
    [f"points{index}" for index in range(3)],  # ParaView
    ["(x|e|east|easting|rechtswert)m?", "(y|n|north|northing|hochwert)m?", f"({_HEIGHT})m?"],
    ["lon|long|lng|longitude", "lat|latitude", f"({_HEIGHT})m?"],
)
_COMMENTS = " #/%"
_FEWEST_RISING = 5  # rows; fewer may rise by chance
_SHOWN = 12  # columns in a message


class Columns(NamedTuple):
    names: tuple[str, ...]
    override: bool  # whether they also replace a layout that the file makes certain


@dataclass(frozen=True, init=False)
class Table(os.PathLike[str]):
    """The path of a text table or a .bin, with the names of its columns from the first on.

    It goes wherever a path does: `register(Table("survey.csv", "id,y,x,z"), "site.laz")`.
    """

    path: str
    columns: Columns

    def __init__(
        self, path: str | os.PathLike[str], names: str | Sequence[str], override: bool = True
    ) -> None:
        listed = tuple(n.strip() for n in (names.split(",") if isinstance(names, str) else names))
        if not _find_axes(listed)[0]:
            raise ConfigError(f"the columns {','.join(listed)} must include x, y and z")
        if not os.fspath(path).lower().endswith(TABLE_SUFFIXES):
            raise ConfigError(f"{path}: only the columns of text tables and .bin can be named")
        object.__setattr__(self, "path", os.fspath(path))
        object.__setattr__(self, "columns", Columns(listed, override))

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


class Header(NamedTuple):
    names: list[str]  # one a column, or none
    axes: list[int]  # none if the names do not tell
    in_degrees: bool = False


def _find_axes(names: Sequence[str]) -> tuple[list[int], bool]:
    plain = [plain_name(_UNITS.sub("", name)) for name in names]
    for patterns in _AXIS_NAMES:
        found = [[i for i, name in enumerate(plain) if re.fullmatch(p, name)] for p in patterns]
        if all(found):
            axes = [min(columns, key=lambda column: len(plain[column])) for columns in found]
            return axes, patterns is _AXIS_NAMES[-1]
    return [], False


def _names_an_axis(names: Sequence[str]) -> bool:
    """Whether one of them means x or y."""
    pattern = "|".join(axis for patterns in _AXIS_NAMES for axis in patterns[:2])
    return any(re.fullmatch(pattern, plain_name(name)) for name in names)


def with_plain_axes(names: Sequence[str]) -> list[str]:
    """Distinct names, with the coordinates as x, y and z."""
    axes = dict(zip(_find_axes(names)[0], AXES, strict=True))
    others = unique_names(name or f"column_{i + 1}" for i, name in enumerate(names))
    return [axes.get(index, name) for index, name in enumerate(others)]


def find_header(
    titles: list[str],
    split: Callable[[str], list[str]],
    delimiter: str | None,
    row: list[str],
    numeric: list[int],
) -> Header:
    """What the lines above the first row say about its columns."""
    width = max(column for column, cell in enumerate(row) if cell) + 1
    unknown: list[str] = []
    for title in reversed(titles):
        line = title.lstrip(_COMMENTS)
        names = split(line if delimiter else _UNITS.sub("", line))
        fits = width <= len(names) <= len(row) and all(names[1:width])
        if len(names) < 3:
            names = re.split(r"[\s,;]+", _UNITS.sub("", line).strip())
        axes, in_degrees = _find_axes(names)
        if axes:
            names = names[: len(row)] if delimiter else names
            if width <= len(names) <= len(row) and max(axes) < len(row):
                return Header((names + [""] * len(row))[: len(row)], axes, in_degrees)
            in_order = axes == list(range(axes[0], axes[0] + 3)) and (axes[0] == 0 or width == 3)
            if delimiter is None and in_order:  # names with spaces in them, or words around x y z
                return Header([], numeric[:3], in_degrees)
            return Header(names, [])
        is_comment = delimiter is None and line != title.lstrip()
        is_words = delimiter or not any(name[:1].isdigit() for name in names)
        if not unknown and fits and is_words and (not is_comment or _names_an_axis(names)):
            unknown = names
    return Header(unknown, [])


def with_names(header: Header, given: Sequence[str], width: int) -> Header:
    """The caller's names in place of the header's first ones."""
    axes, in_degrees = _find_axes(given)
    if len(given) > width:
        raise InputError(f"has {width} columns, but --columns names {len(given)}")
    own = header.names if len(header.names) == width else [""] * width
    names = [*(new or old for new, old in zip(given, own, strict=False)), *own[len(given) :]]
    return Header(names, axes, in_degrees)


def certain_axes(
    header: Header, values: np.ndarray, row: list[str], delimiter: str | None, is_pts: bool
) -> list[int]:
    """The first three columns, if nothing else can be meant. `values` has NaN for text."""
    numeric = [int(column) for column in np.flatnonzero(~np.isnan(values).all(axis=0))]
    if header.names:
        doubt = f"its header ({', '.join(header.names[:_SHOWN])}) "
        doubt += "does not fit its rows" if _find_axes(header.names)[0] else "names no x, y and z"
    elif any(row[: numeric[0]]):
        doubt = "it starts with point names, after which surveyors put either northing or easting"
    else:
        doubt = "" if is_pts else _doubt(values[:, numeric])
    if not doubt:
        return numeric[:3]
    shown = " | ".join(cell[:20] for cell in row[:_SHOWN])
    lead = "id," * (len(row) > 3)
    advice = f"name them in order, such as --columns {lead}x,y,z or, northing first, {lead}y,x,z"
    if delimiter == "," and len(numeric) >= 6 and _are_whole(values[:, numeric[:6]]):
        advice += " (if some commas are decimal marks, save it with points or semicolons)"
    raise InputError(f"{doubt}. Its {len(row)} columns begin {shown}; {advice}")


def _doubt(values: np.ndarray) -> str:
    """Why x, y and z might not be the first three of these columns; nothing if they are."""
    values = values[np.isfinite(values[:, :3]).all(axis=1)]
    if values.shape[1] == 3 or not len(values):
        return ""
    first, fourth = values[:, 0], np.nan_to_num(values[:, 3])
    if _are_whole(first):
        return "its first column looks like point numbers"
    if _are_normals(values[:, 3:6]) or (_are_whole(fourth) and fourth.any()):
        return ""  # The fourth is no coordinate.
    if len(first) >= _FEWEST_RISING and (np.diff(first) >= 0).all():
        return "its first column rises like a time"
    if np.abs(fourth).max() > 1 or _are_normals(values[:, :3]):
        return "more than three of its columns could be coordinates"
    return ""


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _are_normals(rows: np.ndarray) -> bool:
    return rows.shape[1] == 3 and misfit_as_normals(np.nan_to_num(rows)) < np.inf
