"""The container of a saved map: named arrays that are mapped, and checked where they are read.

In order: `_START`, the arrays, a checksum for each page of all that, a JSON table, and `_END`.
"""

import json
import mmap
import os
import struct
import zlib
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from regpipe.errors import InputError

SUFFIX = ".map"
FORMAT_VERSION = 1
ONLY_A_TARGET = "a saved map is written by `index`, and is only the target of `register`"

_MAGIC = b"\x89regpipe map"
_START = struct.Struct("<12sI")  # the magic, and the format's version
_END = struct.Struct("<QQI")  # where the checksums and the table start, and the checksum of both
_PAGE = 2**14  # bytes
_ALIGNMENT = 64  # bytes


def is_map(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == SUFFIX


class ArchiveWriter:
    def __init__(self, file: IO[bytes]) -> None:
        """`file` is empty, and open to read and write."""
        self._file = file
        self._arrays: dict[str, dict[str, Any]] = {}
        file.write(_START.pack(_MAGIC, FORMAT_VERSION))

    def append(self, name: str, rows: np.ndarray) -> int:
        """Start an array, or add to the last one. Returns the number of the first of these rows."""
        rows = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<"))
        if name not in self._arrays:
            self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
            shape = [0, *rows.shape[1:]]
            self._arrays[name] = {"dtype": rows.dtype.str, "shape": shape, "at": self._file.tell()}
        self._file.write(rows.tobytes())
        self._arrays[name]["shape"][0] += len(rows)
        return self._arrays[name]["shape"][0] - len(rows)

    def written(self, name: str) -> np.ndarray:
        """An array so far, mapped."""
        self._file.flush()
        return _view(_mapped(self._file), **self._arrays[name])

    def finish(self, about: dict[str, Any]) -> None:
        end = self._file.tell()
        self._file.seek(0)
        pages = iter(partial(self._file.read, _PAGE), b"")
        sums = np.fromiter(map(zlib.crc32, pages), "<u4").tobytes()
        table = json.dumps({"arrays": self._arrays, "about": about}).encode()
        self._file.write(sums + table + _END.pack(end, end + len(sums), zlib.crc32(sums + table)))


def _mapped(file: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _view(data: Any, dtype: str, shape: list[int], at: int) -> np.ndarray:
    return np.frombuffer(data, dtype, int(np.prod(shape)), at).reshape(shape)


class Archive:
    """Opening one reads only its table. Messages start with its path."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path
        with Path(path).open("rb") as file:
            start = file.read(_START.size)
            if len(start) < _START.size or not start.startswith(_MAGIC):
                raise InputError(f"{path}: is not a map that `regpipe index` made")
            if (version := _START.unpack(start)[1]) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {version}, and this regpipe reads up to "
                    f"{FORMAT_VERSION}; upgrade it, or run `regpipe index` again"
                )
            self._data = memoryview(_mapped(file))
        if len(self._data) < _START.size + _END.size:
            raise self._damaged()
        self._size, table_at, checksum = _END.unpack(self._data[-_END.size :])
        tail = self._data[self._size : -_END.size]
        if not self._size < table_at < len(self._data) or zlib.crc32(tail) != checksum:
            raise self._damaged()
        table = json.loads(bytes(self._data[table_at : -_END.size]))
        self._sums = np.frombuffer(self._data[self._size : table_at], "<u4")
        self._is_checked = np.zeros(len(self._sums), bool)
        self._arrays: dict[str, Any] = table["arrays"]
        self.about: dict[str, Any] = table["about"]

    def _damaged(self) -> InputError:
        return InputError(f"{self.path}: is cut off or damaged; run `regpipe index` again")

    def _check(self, pages: np.ndarray) -> None:
        for page in np.unique(pages[~self._is_checked[pages]]).tolist():
            data = self._data[page * _PAGE : min((page + 1) * _PAGE, self._size)]
            if zlib.crc32(data) != self._sums[page]:
                raise self._damaged()
            self._is_checked[page] = True

    def read(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """A copy of some rows, each smaller than a page; or all of the array, mapped."""
        array, at = _view(self._data, **self._arrays[name]), self._arrays[name]["at"]
        if rows is None:
            self._check(np.arange(at // _PAGE, (at + array.nbytes - 1) // _PAGE + 1))
            return array
        width = array[:1].nbytes
        for edge in (0, width - 1) if width else ():
            self._check((at + edge + rows * width) // _PAGE)
        return array.take(rows, axis=0)
