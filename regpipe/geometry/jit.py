"""The decorator that all compiled kernels share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Reordering sums lets loops vectorise. Infinities and NaNs keep their meaning.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz"}


class _ExpendableCache(FunctionCache):
    """Compiling again is always possible, so no state of the cache is an error."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first import its whole compiler, a fifth of a command's time. Compiled
            # code needs only the runtime, unless it hashes or runs parallel loops.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # no room, or a damaged index that could not be replaced
            super().save_overload(sig, data)


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads run them."""
    compiled = numba.njit(nogil=True, fastmath=_FASTMATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # Neither the package nor the home folder is writable.
        vars(compiled)["_cache"] = _ExpendableCache(function)  # as `enable_caching` does
    return cast(Function, compiled)
