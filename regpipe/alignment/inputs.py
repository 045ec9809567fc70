"""Which files of a folder are scans, and which stations of a file."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from regpipe.datasets.logs import read_log
from regpipe.errors import InputError
from regpipe.io import ledger
from regpipe.io.fields import find
from regpipe.io.formats import FORMATS, naming, open_stream
from regpipe.io.merged import INDEX_FIELD
from regpipe.io.scan import MIN_POINTS
from regpipe.io.stations import StationPath

_GENERIC = {".txt", ".csv", ".tsv", ".bin", ".npy"}  # also the extensions of notes and lists
_WITH_STATIONS = {".e57", ".ptx"}


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _natural_order(path: Path) -> list[Any]:
    parts = re.split(r"([0-9]+)", path.name.lower())
    return [[int(part) if i % 2 else part for i, part in enumerate(parts)], path.name]


def _is_trajectory(path: Path) -> bool:
    with suppress(InputError):
        return path.is_file() and {first == second for first, second in read_log(path)} == {True}
    return False


def _is_earlier_output(file: Path) -> bool:
    if ledger.is_output_of(file, "align"):
        return True
    with suppress(InputError):  # A cloud that came with its trajectory may be in no ledger here.
        if _is_trajectory(file.with_suffix(".log")):
            return bool(find(next(open_stream(file).chunks()).fields, INDEX_FIELD))
    return False


def _scans_in(folder: Path, notes: list[str]) -> list[Path]:
    with naming(folder):
        listed = sorted(folder.iterdir(), key=_natural_order)
    visible = [file for file in listed if not file.name.startswith(".") and not file.is_dir()]
    readable = [file for file in visible if file.suffix.lower() in FORMATS]
    fresh = [file for file in readable if not _is_earlier_output(file)]
    scans = [file for file in fresh if file.suffix.lower() not in _GENERIC] or fresh
    if not scans:
        raise InputError(f"{folder}: holds no scans; their extensions are {' '.join(FORMATS)}")
    for file in readable:
        if file not in scans:
            why = "name it if it is a scan" if file in fresh else "it is an earlier merged cloud"
            notes.append(f"{file}: skipped; {why}")
    return scans


def find_scans(given: Iterable[Any]) -> tuple[list[Any], list[str]]:
    """The scans, with each folder replaced by those in it, and notes on the files skipped."""
    scans: list[Any] = []
    notes: list[str] = []
    for source in given:
        is_folder = is_path(source) and os.path.isdir(source)  # noqa: PTH112 (never raises)
        scans += _scans_in(Path(source), notes) if is_folder else [source]
    return scans, notes


def _suffix(source: Any) -> str:
    return Path(source).suffix.lower() if is_path(source) else ""


def with_stations(scans: Iterable[Any]) -> list[Any]:
    """The scans, with each file of several stations replaced by those."""
    every: list[Any] = []
    for scan in scans:
        has_some = _suffix(scan) in _WITH_STATIONS
        stations = open_stream(scan, fields=False).about.stations if has_some else []
        parts = [StationPath(scan, number, *station) for number, station in enumerate(stations)]
        every += parts if len(parts) > 1 else [scan]
    return every


def is_empty(scan: Any) -> bool:
    """A set-up that was broken off leaves such a station: no reason to refuse its file."""
    return isinstance(scan, StationPath) and scan.size < MIN_POINTS
