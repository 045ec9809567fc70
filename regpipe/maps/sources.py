"""A map's files as one cloud, sorted on disk into blocks that each fit in memory."""

from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.geometry.voxels import scattered
from regpipe.io.cloud import Cloud, finite_rows
from regpipe.io.contents import Contents
from regpipe.io.crs import as_wkt
from regpipe.io.moved import refusing_degrees
from regpipe.io.scan import load_scan, name_of, open_scan
from regpipe.io.stream import Stream
from regpipe.maps.tiles import grouped

_SAMPLE = 200_000  # points
_BLOCK = 500_000  # points in a block, on average
_BATCH = 4_000_000  # points in memory


class System(NamedTuple):
    """What a map's files state about their coordinates."""

    wkt: str = ""
    unit: str | None = None
    metres: tuple[float | None, float | None] = None, None  # as `Contents.metres`

    @property
    def factors(self) -> np.ndarray:
        """(3,) that give heights the unit of x and y."""
        plan, height = self.metres
        return np.array([1, 1, height / plan if plan and height else 1])


def _is_same(first: System, second: System) -> bool:
    if first.metres != second.metres or not (first.wkt and second.wkt) or first.wkt == second.wkt:
        return first.metres == second.metres
    import pyproj

    try:
        return pyproj.CRS(first.wkt).equals(second.wkt, ignore_axis_order=True)
    except pyproj.exceptions.CRSError:
        return False


def _open(given: Any, name: str) -> Stream:
    stream = refusing_degrees(open_scan(given, name, fields=False), name)
    return stream if stream.about.faces is None else Stream.of(Cloud(load_scan(given, name)))


class Sources:
    """Scans in one frame. Each is opened when its turn comes, so that one at most is in memory."""

    def __init__(self, scans: Sequence[Any]) -> None:
        self._scans = [(scan, name_of(scan, f"scan {n}")) for n, scan in enumerate(scans)]
        self.system, self._stated_by = System(), ""
        self.count, samples, sizes = 0, [], []
        for scan, name in self._scans:
            stream = _open(scan, name)
            self._adopt(stream.about, name)
            samples.append(finite_rows(stream.thinned(_SAMPLE).collect().points))
            sizes.append(stream.size)
            self.count += stream.size
            # Files keep their shares of the sample as it fills.
            samples = [
                points[scattered(len(points), -(-_SAMPLE * size // max(self.count, 1)))]
                for points, size in zip(samples, sizes, strict=True)
            ]
        self.sample = np.concatenate(samples)  # as the files have them

    def _adopt(self, about: Cloud, name: str) -> None:
        contents = Contents(about.points, about)
        system = System(as_wkt(about.crs) if about.crs else "", contents.unit, contents.metres)
        if system == System():
            return
        if self._stated_by and not _is_same(self.system, system):
            raise InputError(
                f"{name}: its reference system or unit is not that of {self._stated_by}; "
                "a map's files must be in one frame"
            )
        if not self.system.wkt:
            self.system, self._stated_by = system, name

    def batches(self) -> Iterator[np.ndarray]:
        """All finite points, with heights in the unit of x and y."""
        held, count = [], 0
        for scan, name in self._scans:
            for chunk in _open(scan, name).chunks():
                held.append(finite_rows(chunk.points) * self.system.factors)
                if (count := count + len(held[-1])) >= _BATCH:
                    yield np.concatenate(held)
                    held, count = [], 0
        if count:
            yield np.concatenate(held)


class Blocks:
    """Whatever the files' order, a block has all the points of its cube, up to a batch."""

    def __init__(self, sources: Sources, middle: np.ndarray, side: float, file: IO[bytes]) -> None:
        self.side, self._file, row = side, file, 0
        cubes: dict[int, list[tuple[int, int]]] = {}
        for points in sources.batches():
            order, runs = grouped((points - middle) / side + 0.5)
            file.write(points.take(order, axis=0).data)
            for key, start, count in runs.tolist():
                cubes.setdefault(key, []).append((row + start, count))
            row += len(points)
        self._blocks: list[np.ndarray] = []
        for runs in map(np.array, cubes.values()):
            parts = (np.cumsum(runs[:, 1]) - 1) // _BATCH
            self._blocks += [runs[parts == part] for part in np.unique(parts)]
        self.sizes = np.array([runs[:, 1].sum() for runs in self._blocks])

    @staticmethod
    def side_for(count: int, voxel: float, cells: int) -> float:
        """For so many points, which fill `cells` voxels of that size."""
        return voxel * max(np.sqrt(_BLOCK * cells / count), 1.0)

    def read(self, number: int) -> np.ndarray:
        points, filled = np.empty((self.sizes[number], 3)), 0
        for start, count in self._blocks[number].tolist():
            self._file.seek(start * points[0].nbytes)
            run = self._file.read(count * points[0].nbytes)
            points[filled : filled + count] = np.frombuffer(run).reshape(-1, 3)
            filled += count
        return points
