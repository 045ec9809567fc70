"""A cloud that is read a chunk at a time, so that its size does not set the memory it takes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regpipe.io.cloud import Cloud, Fields
from regpipe.io.fields import used

CHUNK = 2**16  # rows at a time: they stay in the processor's cache


class Chunk(NamedTuple):
    """Consecutive rows of a cloud. Every chunk of a stream has the same fields."""

    points: np.ndarray  # (N, 3) float64
    fields: Fields

    def rows(self, which: slice | np.ndarray) -> Chunk:
        return Chunk(self.points[which], {name: v[which] for name, v in self.fields.items()})

    def pieces(self) -> Iterator[Chunk]:
        return (self.rows(slice(i, i + CHUNK)) for i in range(0, len(self.points), CHUNK))


class Stream(NamedTuple):
    about: Cloud  # all but the rows
    size: int  # rows
    chunks: Callable[[], Iterator[Chunk]]  # each call starts at the first row

    @classmethod
    def of(cls, cloud: Cloud) -> Stream:
        about = replace(cloud, points=np.empty((0, 3)), fields={})
        return cls(about, len(cloud.points), Chunk(cloud.points, cloud.fields).pieces)

    def mapped(self, change: Callable[[Chunk], Chunk]) -> Stream:
        return self._replace(chunks=lambda: map(change, self.chunks()))

    def collect(self) -> Cloud:
        """All rows in memory."""
        points, fields = gather(self.chunks(), self.size)
        fields = used(fields, self.about.placeholders)
        return replace(self.about, points=points, fields=fields, placeholders=frozenset())

    def thinned(self, most: int) -> Stream:
        """At most `most` rows: one from each run of equal length, and the same ones every time.

        Its place in the run is random, so that the rows are in step with no scan line. A mesh and
        a smaller cloud stay whole.
        """
        if self.size <= most or self.about.faces is not None:
            return self

        def kept_before(row: int) -> int:
            """How many runs end at or before a row."""
            return ((row + 1) * most - 1) // self.size

        def chunks() -> Iterator[Chunk]:
            start = 0
            for chunk in self.chunks():
                stop = start + len(chunk.points)
                runs = np.arange(kept_before(start), min(kept_before(stop) + 1, most))
                rows = _row_of(runs, self.size, most)
                yield chunk.rows(rows[(rows >= start) & (rows < stop)] - start)
                start = stop

        stations, end, before = [], 0, 0
        for station in self.about.stations:
            end += station.size
            kept = kept_before(end)
            # The run that spans the station's end keeps its row on one side or the other.
            kept += kept < most and int(_row_of(np.array([kept]), self.size, most)[0]) < end
            stations.append(station._replace(size=kept - before))
            before = kept
        return Stream(replace(self.about, stations=stations), most, chunks)


def _row_of(runs: np.ndarray, size: int, most: int) -> np.ndarray:
    """The row that each run keeps. A hash of the run's number stands for chance."""
    first, after = runs * size // most, (runs + 1) * size // most
    mixed = runs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return first + (mixed >> np.uint64(32)).astype(np.int64) % (after - first)


def gather(chunks: Iterable[Chunk], count: int) -> Chunk:
    """Up to `count` rows as one chunk. A field gets the type that holds all its values."""
    points, start = np.empty((count, 3)), 0
    fields: Fields = {}
    for chunk in chunks:
        rows = slice(start, start + len(chunk.points))
        for axis in range(3):
            points[rows, axis] = chunk.points[:, axis]
        for name, values in chunk.fields.items():
            if name not in fields:
                fields[name] = np.zeros((count, *values.shape[1:]), np.result_type(values))
            fields[name] = fields[name].astype(np.result_type(fields[name], values), copy=False)
            fields[name][rows] = values
        start = rows.stop
    return Chunk(points, fields).rows(slice(start))


def by_station(chunks: Iterable[Chunk], sizes: list[int]) -> Iterator[tuple[int, Chunk]]:
    """The chunks, cut where a station ends, each with its station's number."""
    ends, start = np.cumsum(sizes), 0
    for chunk in chunks:
        while len(chunk.points):
            number = int(np.searchsorted(ends, start, side="right"))
            count = min(int(ends[number]) - start, len(chunk.points))
            yield number, chunk.rows(slice(count))
            chunk, start = chunk.rows(slice(count, None)), start + count
