"""Weight files: safetensors that carry their config, a format version and an ONNX graph."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from regpipe.config import updated
from regpipe.errors import InputError
from regpipe.io import atomic_path
from regpipe.models.config import DescriptorConfig
from regpipe.shapes.config import ShapeConfig, ShapeTask

FORMAT_VERSION = 1
DEFAULT_WEIGHTS = Path(__file__).with_name("descriptor.safetensors")
SIMULATED_WEIGHTS = DEFAULT_WEIGHTS.with_name("simulated.safetensors")  # saw no real scan
_GRAPH = "onnx_graph"


@dataclass(frozen=True)
class Weights[Config: (DescriptorConfig, ShapeConfig)]:
    config: Config
    tensors: dict[str, np.ndarray]  # the torch model's state
    graph: bytes  # the same model as ONNX, so that running it needs no torch
    training: dict[str, Any]  # the recipe and the last validation figures
    calibration: dict[str, Any] = dataclasses.field(default_factory=dict)  # of the verdict


def weights_name(task: str) -> str:
    return f"{task}.safetensors"


def weights_file(path: str | Path | None, task: str = "descriptor") -> Path:
    """The file that a user means: their own, the one in a training's folder, or a shipped one."""
    is_own = Path("simulated").is_file() or Path("simulated", weights_name(task)).is_file()
    if str(path) == "simulated" and task == "descriptor" and not is_own:
        path = SIMULATED_WEIGHTS
    elif path is None or str(path) == "default":
        path = DEFAULT_WEIGHTS.with_name(weights_name(task))
        if not path.is_file():
            raise InputError(f"no weights of this kind are shipped; run regpipe train-{task}")
    file = Path(path, weights_name(task)) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: no such weights file")
    return file


def weights_hash(path: str | Path | None) -> str:
    return hashlib.sha256(weights_file(path).read_bytes()).hexdigest()


def save_weights(path: Path, weights: Weights) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "task": weights.config.task if isinstance(weights.config, ShapeConfig) else "descriptor",
        "config": dataclasses.asdict(weights.config),
        "training": weights.training,
        "calibration": weights.calibration,
    }
    tensors = {**weights.tensors, _GRAPH: np.frombuffer(weights.graph, np.uint8)}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, {"regpipe": json.dumps(header)}))


def _load[Config: (DescriptorConfig, ShapeConfig)](
    file: Path, tasks: tuple[str, ...], defaults: Config
) -> Weights[Config]:
    trainers = " or ".join(f"train-{task}" for task in tasks)
    try:
        with safe_open(file, "numpy") as stored:
            header = json.loads((stored.metadata() or {})["regpipe"])
            tensors = {name: stored.get_tensor(name) for name in stored.offset_keys()}
    except (SafetensorError, KeyError, OSError) as error:
        raise InputError(f"{file}: not weights from regpipe {trainers}, or cut off") from error
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{file}: written by a newer regpipe; upgrade to read it")
    if header["task"] not in tasks:
        raise InputError(f"{file}: weights from train-{header['task']}, not from {trainers}")
    graph = tensors.pop(_GRAPH).tobytes()
    config = updated(defaults, header["config"])
    return Weights(config, tensors, graph, header["training"], header.get("calibration", {}))


def load_weights(path: str | Path | None = None) -> Weights[DescriptorConfig]:
    return _load(weights_file(path), ("descriptor",), DescriptorConfig())


def load_shape_weights(
    path: str | Path | None, task: ShapeTask | None = None
) -> Weights[ShapeConfig]:
    """Weights for `task`. Without one: whichever `path` holds, or the shipped classifier."""
    tasks = (task,) if task else get_args(ShapeTask)
    held = [name for name in tasks if path and Path(path, weights_name(name)).is_file()]
    return _load(weights_file(path, (held or tasks)[0]), tasks, ShapeConfig())
