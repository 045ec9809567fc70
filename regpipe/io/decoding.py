"""Bytes as text, however a spreadsheet or an editor saved them."""

import io
from pathlib import Path
from typing import IO

from regpipe.errors import InputError

_SAMPLE = 2**16  # bytes
# UTF-16 counts only with its byte-order mark. The others keep digits and separators as they are,
# which some Asian code pages would swallow.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "latin_1"]


def decoded(stream: IO[bytes]) -> IO[str]:
    """Text in the encoding that its start shows. Bytes that do not fit it pass through."""
    from charset_normalizer import from_bytes

    start = b"".join(stream.readlines(_SAMPLE))
    start += b"\0" * (len(start) % 2)  # the second half of UTF-16's line break
    match = from_bytes(start, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise InputError("is not a text file")
    stream.seek(0)
    return io.TextIOWrapper(stream, match.encoding.replace("utf_8", "utf_8_sig"), "surrogateescape")


def open_text(path: Path) -> IO[str]:
    return decoded(path.open("rb"))


def create_text(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", errors="surrogateescape", newline="")
