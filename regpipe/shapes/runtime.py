"""Run a trained shape network: ONNX Runtime on a CPU, torch on a GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np
from scipy.special import softmax

from regpipe.dependencies import require_cuda
from regpipe.geometry.sampling import KernelSearch
from regpipe.models.runtime import onnx_session
from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.links import find_links

# From (B, N, 3) float32 points in the unit ball to what `ShapeNetwork.forward` returns; or from
# patches to what `PatchNetwork.forward` does.
Predict = Callable[[np.ndarray], np.ndarray]
VOTES = 4
LEAST_PROBABILITY = "least_probability"  # in a classifier's calibration


def onnx_predictor(weights: Weights[ShapeConfig]) -> Predict:
    session = onnx_session(weights)

    def predict_patches(patches: np.ndarray) -> np.ndarray:
        size = session.get_inputs()[0].shape[0]
        runs = np.resize(patches, (-(-len(patches) // size), size, *patches.shape[1:]))
        normals = [session.run(None, {"patches": run})[0] for run in runs]
        return np.concatenate(normals)[: len(patches)]

    def predict_one(cloud: np.ndarray) -> np.ndarray:
        links = find_links(cloud[None], weights.config, KernelSearch())
        return session.run(None, {"points": cloud[None], **links})[0][0]

    def predict(points: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(cpu_count()) as threads:
            return np.stack(list(threads.map(predict_one, points)))

    return predict_patches if weights.config.architecture == "patch" else predict


def torch_predictor(weights: Weights[ShapeConfig], device: str) -> Predict:
    import torch

    from regpipe.shapes.models.export import to_model
    from regpipe.shapes.models.search import choose_search

    model, search = to_model(weights).to(device), choose_search("auto", device)

    @torch.inference_mode()
    def predict(points: np.ndarray) -> np.ndarray:
        clouds = torch.from_numpy(points).to(device)
        if weights.config.architecture == "patch":
            return model(clouds).cpu().numpy()
        return model(clouds, find_links(clouds, weights.config, search)).cpu().numpy()

    return predict


def predictor(weights: Weights[ShapeConfig], device: str = "cpu") -> Predict:
    if device == "cpu":
        return onnx_predictor(weights)
    require_cuda()
    return torch_predictor(weights, device)


def vote(
    weights: Weights[ShapeConfig],
    predict: Predict,
    samples: np.ndarray,
    first: np.ndarray | None = None,
) -> np.ndarray:
    """A classifier's mean probabilities over (S, N, 3) samples of one shape.

    `first` holds the logits of the first sample as it is, if they are known.
    """
    # Anchors are sampled from the first point on, so even one sample gives distinct votes.
    step = weights.config.points // VOTES
    votes = np.stack([np.roll(samples[n % len(samples)], n * step, 0) for n in range(VOTES)])
    if weights.training["recipe"]["augmentation"]["mirror"]:
        votes[1::2, :, 0] *= -1
    logits = predict(votes) if first is None else np.vstack([first, predict(votes[1:])])
    return softmax(logits, axis=1).mean(0)
