"""A report's file: which names it may have, and what draws each kind."""

import importlib
from collections.abc import Iterable
from pathlib import Path

from regpipe.errors import OutputError
from regpipe.io.atomic import PathLike, atomic_path, check_destination
from regpipe.report.content import Report

# By name, so that each kind loads only its own libraries.
_RENDERERS = {".html": "regpipe.report.page", ".png": "regpipe.report.picture"}


def check_report_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a wrong extension, a place that cannot be written, or one of the inputs."""
    if Path(path).suffix.lower() not in _RENDERERS:
        raise OutputError(f"{path}: a report's name must end in {' or '.join(_RENDERERS)}")
    check_destination(path, inputs)


def save(path: PathLike, report: Report) -> None:
    check_report_path(path)
    content = importlib.import_module(_RENDERERS[Path(path).suffix.lower()]).render(report)
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
