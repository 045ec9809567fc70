"""Which inputs are lists of targets, and what their rows are called."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.errors import InputError
from regpipe.io.cloud import Fields
from regpipe.io.contents import Contents
from regpipe.io.degrees import check_not_degrees
from regpipe.io.fields import plain_name
from regpipe.io.formats import FORMATS, naming
from regpipe.io.scan import MIN_POINTS, name_of, open_scan
from regpipe.pipeline.scan import Scan

FEWEST = 3
MOST = 2000
_MOST_BYTES = 200 * MOST  # A larger file is not even opened.
_NAME_COLUMN = re.compile(
    r"(p|pt|point|punkt|target|marker|station|gcp)?(name|id|label|no|nr|num|number|nummer)?"
)
_DECIMALS = 12  # the most that coordinates are taken to be rounded to


class TargetList(NamedTuple):
    points: np.ndarray  # (N, 3)
    names: list[str]  # a row's own, or else its number from 1
    is_named: bool
    unit: str | None

    @property
    def step(self) -> float:
        """What its coordinates are rounded to: some decimal, or a float's last digit."""
        largest = np.abs(self.points).max()
        for decimals in range(_DECIMALS):
            if np.abs(self.points.round(decimals) - self.points).max() <= np.spacing(largest):
                # Whole numbers are more often designed than rounded.
                return 10.0**-decimals if decimals else float(np.spacing(np.float32(largest)))
        is_single = np.array_equal(self.points.astype(np.float32), self.points)
        return float(np.spacing(np.float32(largest) if is_single else largest))


def _names(fields: Fields) -> np.ndarray | None:
    """The column that is headed as names are, or else one of text that never repeats."""
    columns = {name: values for name, values in fields.items() if values.ndim == 1}
    headed = [v for name, v in columns.items() if _NAME_COLUMN.fullmatch(plain_name(name))]
    texts = [v for v in columns.values() if v.dtype.kind in "TUO" and len(set(v)) == len(v)]
    return max(headed or texts, key=lambda values: len(set(values)), default=None)


def _is_short(given: Any) -> bool:
    if not isinstance(given, str | os.PathLike):
        return not (isinstance(given, Scan) and given.saved)
    path = Path(given)
    return path.suffix.lower() in FORMATS and path.is_file() and path.stat().st_size <= _MOST_BYTES


def _read(given: Any, role: str) -> TargetList | None:
    if isinstance(given, Scan):
        given = given.contents.cloud if given.contents else given.points
    stream = open_scan(given, role)
    if stream.size > MOST or stream.about.faces is not None:
        return None
    cloud = stream.collect()
    rows = np.flatnonzero(np.isfinite(cloud.points).all(axis=1))
    column = _names(cloud.fields)
    names = [str(row + 1 if column is None else column[row]) for row in rows]
    points = cloud.points[rows]
    with naming(name_of(given, role)):
        check_not_degrees(points, cloud.crs)
    return TargetList(points, names, column is not None, Contents(points, cloud).unit)


def is_list(given: Any, role: str) -> bool:
    return _is_short(given) and _read(given, role) is not None


def read_lists(source: Any, target: Any) -> tuple[TargetList, TargetList] | None:
    """Both scans as lists; None if either is a mesh, or has more rows than a list does."""
    if not (_is_short(source) and _is_short(target)):
        return None
    if not (first := _read(source, "source")) or not (second := _read(target, "target")):
        return None
    for given, role, (points, *_) in (source, "source", first), (target, "target", second):
        if (count := len(np.unique(points, axis=0))) >= FEWEST:
            continue
        if len(points) >= MIN_POINTS:  # It is a scan, if a poor one.
            return None
        raise InputError(
            f"{name_of(given, role)}: has too few points to align: {count} distinct ones with "
            f"finite coordinates, and a list of targets needs at least {FEWEST}"
        )
    return first, second


def _rows_by_name(targets: TargetList) -> dict[str, int]:
    """Letter case and leading zeros do not count. A name that repeats names nothing."""
    keys = [re.sub(r"(?<![\d.])0+(?=\d)|\.0$", "", name.casefold()) for name in targets.names]
    counts = Counter(keys)
    return {key: row for row, key in enumerate(keys) if counts[key] == 1 and key not in ("", "nan")}


def namesakes(source: TargetList, target: TargetList) -> np.ndarray:
    """(K, 2): the rows of the two lists that have the same name."""
    if not (source.is_named and target.is_named):
        return np.empty((0, 2), int)
    others = _rows_by_name(target)
    shared = [(row, others[key]) for key, row in _rows_by_name(source).items() if key in others]
    return np.array(shared, int).reshape(-1, 2)
