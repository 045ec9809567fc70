"""The numpy array in a file from `torch.save`, read without torch and without running its code."""

import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from regpipe.errors import InputError
from regpipe.io.formats import naming

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_RECORDED = {
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("_codecs", "encode"),
}


class _Call:
    """Stands in for everything that a pickle may name. It only notes what it was given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Recorder(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _RECORDED:
            raise InputError(
                f"holds a {module}.{name}, and only a plain numpy array is read from a .pth file"
            )
        return type(name, (_Call,), {})  # its own class, since a pickle can alter a class


def _load(stream: IO[bytes]) -> Any:
    return _Recorder(stream, encoding="latin1").load()


def _recorded(path: Path) -> Any:
    with path.open("rb") as stream:
        is_archive = stream.read(2) == b"PK"
        stream.seek(0)
        if is_archive:
            archive = zipfile.ZipFile(stream)
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            return _load(archive.open(name))
        if _load(stream) != _LEGACY_MAGIC:
            raise InputError("was not written by torch.save")
        _load(stream), _load(stream)  # the format's version, and the writer's type sizes
        return _load(stream)


def read_pickled_array(path: Path) -> np.ndarray:
    damage = (ValueError, TypeError, AttributeError, LookupError, EOFError, OverflowError)
    with naming(path):
        try:
            _, shape, dtype, is_fortran, data = _recorded(path).state
            if dtype.arguments[0] not in ("f4", "f8"):
                raise InputError(f"holds {dtype.arguments[0]!r} values, not floats")
            data = data.arguments[0] if isinstance(data, _Call) else data
            data = data.encode("latin1") if isinstance(data, str) else data
            values = np.frombuffer(data, np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1]))
            return values.reshape(shape, order="F" if is_fortran else "C").astype(np.float64)
        except InputError:
            raise
        except (*damage, pickle.UnpicklingError, zipfile.BadZipFile) as error:
            raise InputError("is cut off, or not a numpy array from torch.save") from error
