"""Run trained weights: ONNX Runtime on a CPU, torch on a GPU."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.dependencies import require_cuda
from regpipe.geometry.patches import PatchConfig, Patches
from regpipe.models.weights import Weights, load_weights, weights_file

Outputs = list[np.ndarray]  # as `Descriptor.forward` returns them


class Network(NamedTuple):
    patch: PatchConfig
    run: Callable[[Patches], Outputs]  # any number of threads may call it at once


def onnx_session(weights: Weights) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Our threads run a batch each, which beats sharing one batch between the runtime's own.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(weights.graph, options, ["CPUExecutionProvider"])


def onnx_runner(weights: Weights) -> Callable[[Patches], Outputs]:
    session = onnx_session(weights)
    size = session.get_inputs()[0].shape[0]

    def run(patches: Patches) -> Outputs:
        count = len(patches.anchors)
        batches = []
        for start in range(0, count, size):
            rows = np.minimum(np.arange(start, start + size), count - 1)
            inputs = patches.anchors[rows], patches.edges.take(rows, 2), patches.azimuths[rows]
            batches.append(session.run(None, dict(zip(Patches._fields, inputs, strict=True))))
        return [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]

    return run


def torch_runner(weights: Weights, device: str) -> Callable[[Patches], Outputs]:
    import torch

    from regpipe.models.export import to_model

    model = to_model(weights).to(device)

    @torch.inference_mode()
    def run(patches: Patches) -> Outputs:
        outputs = model(*(torch.from_numpy(part).to(device) for part in patches))
        return [output.cpu().numpy() for output in outputs]

    return run


@lru_cache(maxsize=4)
def _load(file: Path, modified: int, device: str) -> Network:
    weights = load_weights(file)
    if device == "cpu":
        return Network(weights.config.patch, onnx_runner(weights))
    require_cuda()
    return Network(weights.config.patch, torch_runner(weights, device))


def load_network(path: str | Path | None, device: str) -> Network:
    """Loaded once a process, and again when the file changes."""
    file = weights_file(path).absolute()
    return _load(file, file.stat().st_mtime_ns, device)
