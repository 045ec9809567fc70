"""Weight files: safetensors that carry their config, a format version and an ONNX graph."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from regpipe.config import updated
from regpipe.errors import InputError
from regpipe.io import atomic_path
from regpipe.models.config import DescriptorConfig

FORMAT_VERSION = 1
DEFAULT_WEIGHTS = Path(__file__).with_name("descriptor.safetensors")
_GRAPH = "onnx_graph"


@dataclass(frozen=True)
class Weights:
    config: DescriptorConfig
    tensors: dict[str, np.ndarray]  # the torch model's state
    graph: bytes  # the same model as ONNX, so that running it needs no torch
    training: dict[str, Any]  # the recipe and the last validation figures


def weights_file(path: str | Path | None) -> Path:
    """The file that a user means: their own, the one in a training's folder, or the default."""
    path = DEFAULT_WEIGHTS if path is None or str(path) == "default" else Path(path)
    file = path / DEFAULT_WEIGHTS.name if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file}: no such weights file")
    return file


def weights_hash(path: str | Path | None) -> str:
    return hashlib.sha256(weights_file(path).read_bytes()).hexdigest()


def save_weights(path: Path, weights: Weights) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "task": "descriptor",
        "config": dataclasses.asdict(weights.config),
        "training": weights.training,
    }
    tensors = {**weights.tensors, _GRAPH: np.frombuffer(weights.graph, np.uint8)}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, {"regpipe": json.dumps(header)}))


def load_weights(path: str | Path | None = None) -> Weights:
    file = weights_file(path)
    try:
        with safe_open(file, "numpy") as stored:
            header = json.loads((stored.metadata() or {})["regpipe"])
            tensors = {name: stored.get_tensor(name) for name in stored.offset_keys()}
    except (SafetensorError, KeyError, OSError) as error:
        raise InputError(
            f"{file}: not weights from regpipe train-descriptor, or cut off"
        ) from error
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{file}: written by a newer regpipe; upgrade to read it")
    graph = tensors.pop(_GRAPH).tobytes()
    return Weights(
        updated(DescriptorConfig(), header["config"]), tensors, graph, header["training"]
    )
