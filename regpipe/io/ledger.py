"""Which files of a folder regpipe wrote, so that it replaces no others and reads none as a scan.

Not every format has room for a mark, so a hidden file beside the outputs has a line for each. It
knows them by content: a file that was edited since, or put in an output's place, is not regpipe's.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from regpipe.io.atomic import PathLike

NAME = ".regpipe-outputs"

_BLOCK, _BLOCKS = 2**16, 256  # of a larger file, this many blocks are hashed


def record(path: PathLike, command: str, inputs: Iterable[PathLike]) -> None:
    """Note that `command` has just written a file. Without room for the note, it is left out."""
    file = Path(os.path.realpath(path))
    with suppress(OSError):
        if file.is_file() and not is_output_of(file, command, inputs := list(inputs)):
            entry = {"content": _content(file), "command": command, "inputs": _names(inputs, file)}
            with (file.parent / NAME).open("a", encoding="ascii") as ledger:
                ledger.write(json.dumps(entry) + "\n")  # one write, as runs may share the folder


def is_output_of(path: PathLike, command: str, inputs: Iterable[PathLike] | None = None) -> bool:
    """Whether `command` wrote the file as it is now; from one of `inputs`, if they are given."""
    file = Path(os.path.realpath(path))
    try:
        lines = (file.parent / NAME).read_bytes().splitlines()
        content = _content(file)
    except OSError:
        return False
    wanted = None if inputs is None else set(_names(inputs, file))
    for line in (line for line in lines if content.encode() in line):
        with suppress(ValueError, LookupError, TypeError):  # a damaged line
            entry = json.loads(line)
            if entry["command"] == command and (wanted is None or wanted & set(entry["inputs"])):
                return True
    return False


def _content(file: Path) -> str:
    size = file.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with file.open("rb") as stream:
        for start in range(0, size, max(_BLOCK, size // _BLOCKS)):
            stream.seek(start)
            digest.update(stream.read(_BLOCK))
    return digest.hexdigest()[:32]


def _names(inputs: Iterable[PathLike], output: Path) -> list[str]:
    """Relative, so that a project's folder can move; hashed, since it may be passed on."""
    names = []
    for path in map(os.path.realpath, inputs):
        with suppress(ValueError):  # on another drive
            path = os.path.relpath(path, output.parent)
        names.append(hashlib.sha256(os.fsencode(path)).hexdigest()[:12])
    return names
