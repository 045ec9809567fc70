"""Bytes as text, however a spreadsheet or an editor saved them."""

import io
import math
from pathlib import Path
from typing import IO

from regpipe.errors import InputError

_SAMPLE = 2**16  # bytes
# UTF-16 counts only with its byte-order mark. The few words of a table cannot tell one code page
# from another, so all are read as Western, which keeps every digit, separator and byte.
CODE_PAGES = ("cp1252", "latin_1")
_ENCODINGS = ["utf_8", "utf_16", *CODE_PAGES]


def decoded(stream: IO[bytes]) -> io.TextIOWrapper:
    """Text in the encoding that its start shows. Bytes that do not fit it pass through."""
    from charset_normalizer import from_bytes

    start = b"".join(stream.readlines(_SAMPLE))
    start += b"\0" * len(stream.read(len(start) % 2))  # the second half of UTF-16's line break
    match = from_bytes(start, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if match is None:
        raise InputError("is not a text file")
    stream.seek(0)
    return io.TextIOWrapper(stream, match.encoding.replace("utf_8", "utf_8_sig"), "surrogateescape")


def open_text(path: Path) -> io.TextIOWrapper:
    return decoded(path.open("rb"))


def create_text(path: Path, encoding: str = "utf-8") -> IO[str]:
    return path.open("w", encoding=encoding, errors="surrogateescape", newline="")
