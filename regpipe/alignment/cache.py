"""The folder in which the command keeps its work, so that a stopped run resumes."""

import os
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_KEPT_SECONDS = 7 * 24 * 3600


def user_cache() -> Path | None:
    """The folder, cleared of old work; None where it cannot be written."""
    folder, oldest = user_cache_path("regpipe") / "align", time.time() - _KEPT_SECONDS
    with suppress(OSError):  # another run may be clearing it too
        folder.mkdir(parents=True, exist_ok=True)
        stale = [path for path in folder.glob("*") if path.stat().st_mtime < oldest]
        for file in folder.glob("*/*"):
            if file.stat().st_mtime < oldest:
                file.unlink()
        for emptied in stale:
            emptied.rmdir()
    return folder if os.access(folder, os.W_OK) else None
