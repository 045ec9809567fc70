"""Writing a stream in one pass, although a file's layout depends on all its values.

A header says whether a field is whole, how colours are scaled and whether floats will do. All such
choices follow from a few extreme values, the outline. A writer makes them from the first chunk's
outline. If a later chunk would have changed one, it starts again with the whole cloud's.
"""

from collections.abc import Callable, Iterator

import numpy as np

from regpipe.io import fields as named
from regpipe.io.cloud import Fields, finite_rows
from regpipe.io.stream import Chunk, Stream

_COLOUR_STEPS = (256, 257, 1 / 255)  # of 8-bit colours on other scales
_ROWS = 6 + len(_COLOUR_STEPS)  # the most that `_telling_rows` finds


class Unforeseen(Exception):
    """A chunk does not fit the layout that was chosen before it was read."""


class Draft:
    _outline: Chunk

    def __init__(self, stream: Stream) -> None:
        self.stream, self.about = stream, stream.about
        self.has_gaps, seen = False, 0  # whether a row seen so far has no coordinates
        for chunk in stream.chunks():
            self._outline = _outline(_joined(self._outline, chunk) if seen else chunk)
            seen += len(chunk.points)
            self.sample = finite_rows(chunk.points)  # neighbouring points
            self.has_gaps |= len(self.sample) < len(chunk.points)
            if len(self.sample):
                break
        self._is_whole: bool = seen == stream.size

    @property
    def outline(self) -> Chunk:
        """A few rows that stand for the rows seen so far."""
        return self._without_placeholders(self._outline)

    def survey(self) -> Draft:
        """Make the outline stand for all rows."""
        for chunk in () if self._is_whole else self.stream.chunks():
            self._outline = _outline(_joined(self._outline, chunk))
            self.has_gaps |= not np.isfinite(chunk.points).all()
        self._is_whole = True
        return self

    def converted(self, convert: Callable[[Chunk], Fields]) -> Iterator[Fields]:
        """Each chunk's columns, laid out like `convert(self.outline)`."""
        expected = convert(self.outline)
        for chunk in self.stream.chunks():
            both, lead = _joined(self._outline, chunk), len(self._outline.points)
            columns = convert(self._without_placeholders(both))
            if not _is_same(expected, {name: values[:lead] for name, values in columns.items()}):
                raise Unforeseen
            yield {name: values[lead:] for name, values in columns.items()}
            if not self._is_whole:
                self._outline = _outline(both)
                expected = convert(self.outline)

    def with_fields(self, convert: Callable[[Fields], Fields]) -> Iterator[Chunk]:
        """`converted`, for a layout that leaves the points as they are."""
        key = ""  # no field's name
        for columns in self.converted(lambda chunk: {key: chunk.points} | convert(chunk.fields)):
            yield Chunk(columns.pop(key), columns)

    def _without_placeholders(self, chunk: Chunk) -> Chunk:
        return Chunk(chunk.points, named.used(chunk.fields, self.about.placeholders))


def _is_same(first: Fields, second: Fields) -> bool:
    first_bytes, second_bytes = (
        [(name, values.dtype, values.tobytes()) for name, values in columns.items()]
        for columns in (first, second)
    )
    return first_bytes == second_bytes


def _joined(first: Chunk, second: Chunk) -> Chunk:
    points = np.empty((len(first.points) + len(second.points), 3), order="F")
    np.concatenate([first.points, second.points], out=points)
    return Chunk(
        points, {n: np.concatenate([v, second.fields[n]]) for n, v in first.fields.items()}
    )


def _outline(chunk: Chunk) -> Chunk:
    """Each column's telling values. They need not come from the same rows."""
    points = finite_rows(chunk.points)
    corners = np.full((_ROWS, 3), np.nan)
    for axis, values in enumerate(points.T if len(points) else ()):
        worst_as_single = np.abs(values.astype(np.float32) - values).argmax()
        corners[:, axis] = np.resize([values.min(), values.max(), values[worst_as_single]], _ROWS)
    colours, fields = named.find(chunk.fields, *named.COLOURS), {}
    for name, values in chunk.fields.items():
        rows = np.array(_telling_rows(values, name in colours))
        fields[name] = np.take_along_axis(values, rows[np.arange(_ROWS) % len(rows)], axis=0)
    return Chunk(corners, fields)


def _telling_rows(values: np.ndarray, is_colour: bool) -> list[np.ndarray]:
    """The rows of the extremes, of what is not finite, and of the least round values."""
    if values.dtype.kind not in "iuf":
        return [np.zeros(values.shape[1:], int)]
    rows, lowest, highest = [], values, values
    if values.dtype.kind == "f":
        if not (known := np.isfinite(values)).all():
            kinds = np.isnan(values), values == np.inf, values == -np.inf
            rows = [kind.argmax(0) for kind in kinds]
            lowest, highest, values = (np.where(known, values, v) for v in (np.inf, -np.inf, 0))
        rows.append(named.off_grid(values, 1).argmax(0))
    if is_colour and values.dtype != np.uint8:
        rows += [named.off_grid(values, step).argmax(0) for step in _COLOUR_STEPS]
    return [lowest.argmin(0), highest.argmax(0), *rows]
