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

# From (B, N, 3) float32 points in the unit ball to what `ShapeNetwork.forward` returns.
Predict = Callable[[np.ndarray], np.ndarray]
VOTES = 4


def onnx_predictor(weights: Weights[ShapeConfig]) -> Predict:
    session = onnx_session(weights)

    def predict_one(cloud: np.ndarray) -> np.ndarray:
        links = find_links(cloud[None], weights.config, KernelSearch())
        return session.run(None, {"points": cloud[None], **links})[0][0]

    def predict(points: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(cpu_count()) as threads:
            return np.stack(list(threads.map(predict_one, points)))

    return predict


def torch_predictor(weights: Weights[ShapeConfig], device: str) -> Predict:
    import torch

    from regpipe.shapes.models.export import to_model
    from regpipe.shapes.models.search import choose_search

    model, search = to_model(weights).to(device), choose_search("auto", device)

    @torch.inference_mode()
    def predict(points: np.ndarray) -> np.ndarray:
        clouds = torch.from_numpy(points).to(device)
        return model(clouds, find_links(clouds, weights.config, search)).cpu().numpy()

    return predict


def predictor(weights: Weights[ShapeConfig], device: str = "cpu") -> Predict:
    if device == "cpu":
        return onnx_predictor(weights)
    require_cuda()
    return torch_predictor(weights, device)


def vote(weights: Weights[ShapeConfig], predict: Predict, samples: np.ndarray) -> np.ndarray:
    """A classifier's mean probabilities over (S, N, 3) samples of one shape."""
    # Anchors are sampled from the first point on, so even one sample gives distinct votes.
    step = weights.config.points // VOTES
    votes = np.stack([np.roll(samples[n % len(samples)], n * step, 0) for n in range(VOTES)])
    if weights.training["recipe"]["augmentation"]["mirror"]:
        votes[1::2, :, 0] *= -1
    return softmax(predict(votes), axis=1).mean(0)
