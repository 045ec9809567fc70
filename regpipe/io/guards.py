"""Checks that every reader shares. The caller puts the file's name before each message."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

from regpipe.errors import InputError

MAX_POINTS = 1_000_000_000
MAX_BYTES = 100 * 10**9

_IMPOSTORS = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the data; run `git lfs pull`",
    rb"(\.\./)*\.?(git)?/annex/objects/": "is a git-annex pointer; run `git annex get`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml|!--)": (
        "is a web page, not a point cloud; download the raw file"
    ),
    rb"PK\x03\x04\x14\x00": "is a ZIP archive or a workbook; unpack it, or save it as CSV",
    rb"\x1f\x8b\x08[\x00\x08]": "is compressed with gzip; unpack it first",
    rb"CCB2": "is in CloudCompare's own format; save it as PLY, LAS or E57",
}


def check_file(path: Path) -> None:
    """Refuse what is plainly no point cloud, whatever its extension says."""
    if path.is_dir():
        raise InputError("is a folder, not a file")
    if path.is_fifo():
        raise InputError("is a pipe, and a cloud is read more than once; save it as a file")
    size = path.stat().st_size
    if size == 0:
        raise InputError("is empty")
    if size > MAX_BYTES:
        raise InputError(f"is larger than the limit of {MAX_BYTES // 10**9} GB; split it")
    with path.open("rb") as stream:
        start = stream.read(256)
    for signature, cause in _IMPOSTORS.items():
        if re.match(signature, start):
            raise InputError(cause)


def check_count(claimed: int, room: float, what: str = "points") -> None:
    """Refuse a header's count before memory is taken for it."""
    if claimed < 0:
        raise InputError(f"is damaged: its header claims {claimed:,} {what}")
    if claimed > room:
        raise InputError(
            f"is cut off: its header claims {claimed:,} {what}, "
            f"but the file holds at most {max(int(room), 0):,}"
        )
    if claimed > MAX_POINTS:
        raise InputError(f"has {claimed:,} {what}, over the limit of {MAX_POINTS:,}; split it")


def undercounted(claimed: int, found: str = "more") -> InputError:
    """A writer that was stopped leaves such a file, and so does joining two."""
    return InputError(
        f"is damaged: its header counts {claimed:,} points, but the file holds {found}; "
        "export it again, or repair the count"
    )


def bytes_left(stream: IO[bytes]) -> int:
    return os.fstat(stream.fileno()).st_size - stream.tell()


def check_last_line(path: Path, split: Callable[[str], list[str]] = str.split) -> None:
    """Refuse text that stops in the middle of a number.

    Many programs omit the last line break, so that alone proves nothing. A last number with
    fewer decimals than every number above it does.
    """
    with path.open("rb") as stream:
        stream.seek(max(bytes_left(stream) - 2**16, 0))
        tail = stream.read().replace(b"\0", b"").decode("latin-1")  # UTF-16's digits too
    if not tail or tail[-1].isspace():
        return
    *above, last = ([_decimals(cell) for cell in split(line)] for line in tail.splitlines())
    if not last or last[-1] is None:
        return
    shape = [digits is None for digits in last]
    rows = [row for row in above if [digits is None for digits in row] == shape]
    peers = [row[-1] for row in rows] + (last[-3:-1] if len(rows) < 10 else [])
    if last[-1] < min((digits for digits in peers if digits is not None), default=0):
        raise InputError(
            "is cut off in the middle of its last number (if it is whole, end it with a line break)"
        )


def _decimals(cell: str) -> int | None:
    number = re.fullmatch(r"[-+]?\d+(?:[.,]([-+\deE]*))?", cell.strip())
    return len(number[1] or "") if number else None
