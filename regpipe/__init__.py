"""Align 3D scans on a CPU, at any scale, with nothing to tune."""

import importlib
from typing import TYPE_CHECKING, Any

from regpipe.errors import ConfigError, DependencyError, InputError, OutputError, RegpipeError

if TYPE_CHECKING:
    from regpipe.alignment.api import align
    from regpipe.alignment.result import Alignment
    from regpipe.api import register
    from regpipe.comparison.api import compare
    from regpipe.comparison.result import Comparison
    from regpipe.io import read_points
    from regpipe.maps.api import index
    from regpipe.pipeline.graph import Pipeline
    from regpipe.pipeline.result import Result, Verdict
    from regpipe.report.deviations import write_comparison_report
    from regpipe.report.pair import write_report

__all__ = [
    "Alignment",
    "Comparison",
    "ConfigError",
    "DependencyError",
    "InputError",
    "OutputError",
    "Pipeline",
    "RegpipeError",
    "Result",
    "Verdict",
    "align",
    "compare",
    "index",
    "read_points",
    "register",
    "write_comparison_report",
    "write_report",
]

# Loaded on first use, so that the command line starts without numpy.
_HOMES = {
    "Alignment": "regpipe.alignment.result",
    "Comparison": "regpipe.comparison.result",
    "Pipeline": "regpipe.pipeline.graph",
    "Result": "regpipe.pipeline.result",
    "Verdict": "regpipe.pipeline.result",
    "align": "regpipe.alignment.api",
    "compare": "regpipe.comparison.api",
    "index": "regpipe.maps.api",
    "read_points": "regpipe.io",
    "register": "regpipe.api",
    "write_comparison_report": "regpipe.report.deviations",
    "write_report": "regpipe.report.pair",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regpipe' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
