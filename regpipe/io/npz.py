"""Named arrays in .npz files."""

import zipfile
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.io.formats import naming


def read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    """Arrays from an .npz file, which may hold no pickles."""
    with naming(path), path.open("rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
                return [stored[name] for name in names]
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"is cut off, or lacks the plain array {', '.join(names)}") from error
