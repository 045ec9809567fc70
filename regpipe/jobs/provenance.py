"""What a result depends on besides its scans: the config, the weights, the code, the libraries."""

import hashlib
import inspect
import platform
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from regpipe.config import config_text
from regpipe.io.formats import naming
from regpipe.models.weights import load_weights, weights_hash
from regpipe.pipeline.config import PipelineConfig, choose_stages

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = {"numba", "numpy", "onnxruntime", "open3d", "open3d-cpu", "regpipe", "scipy"}


def file_hash(path: Path) -> str:
    with naming(path), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def text_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def library_versions(names: set[str] = _LIBRARIES) -> dict[str, str]:
    found = (library for name in sorted(names) for library in metadata.distributions(name=name))
    return {library.name: library.version for library in found}


def _code_hash(config: PipelineConfig) -> str:
    """Of regpipe's source and calibration, and of the modules that hold a user's stages."""
    files = sorted(file for file in _PACKAGE.rglob("*") if file.suffix in (".py", ".json"))
    modules = (inspect.getmodule(stage) for stage in choose_stages(config, {}))
    files += [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    return text_hash([file_hash(file) for file in files])


def used_weights_hash(config: PipelineConfig) -> str | None:
    if config.describe.method != "point-tnt" and config.describe.weights is None:
        return None
    if config.describe.method == "point-tnt":
        load_weights(config.describe.weights)  # so that a bad file fails once, not once a pair
    return weights_hash(config.describe.weights)


def provenance(config: PipelineConfig | None) -> dict[str, object]:
    return {
        "weights_sha256": config and used_weights_hash(config),
        "code_hash": _code_hash(config or PipelineConfig()),
        "versions": library_versions() | {"python": platform.python_version()},
    }


def pipeline_key(config: PipelineConfig) -> str:
    """Equal wherever the pipeline gives equal results. The weights count by content, not path."""
    neutral = replace(config, threads=None, describe=replace(config.describe, weights=None))
    parts = config_text(neutral), used_weights_hash(config), _code_hash(config), library_versions()
    return text_hash(parts)
