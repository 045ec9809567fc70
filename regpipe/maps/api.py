"""`index`: describe a map once, and save it."""

import os
from typing import Any

from regpipe.alignment.inputs import find_scans, is_path
from regpipe.api import pipeline_config
from regpipe.errors import InputError
from regpipe.maps.building import build, check_map_path
from regpipe.maps.saved import SavedMap
from regpipe.pipeline.graph import Pipeline
from regpipe.pipeline.scan import Scan


def index(scans: Any, path: str | os.PathLike[str], **options: Any) -> Scan:
    """Save a map as `path`, a .map file that `register` takes as a target. Returns it, prepared.

    `scans` is one scan, a folder of them, or a list of either, all in one frame. The options are
    `voxel_size`, `effort`, `seed`, `threads`, `descriptor`, `weights`, `device` and `config`.
    """
    scans = find_scans(scans if isinstance(scans, list | tuple) else [scans])[0]
    if not scans:
        raise InputError("a map needs at least one scan")
    check_map_path(path, list(filter(is_path, scans)))
    build(Pipeline(pipeline_config(**options)), scans, path)
    return SavedMap(path).outline
