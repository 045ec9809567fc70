"""How good a shape network's outputs are, one figure for each shape."""

import numpy as np

from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.data.batches import Batch

HEADLINES = {"classifier": "accuracy", "segmenter": "instance_miou", "normals": "unoriented_error"}


def part_iou(predicted: np.ndarray, true: np.ndarray, parts: int) -> float:
    """The mean over a shape's parts. One that is neither there nor predicted counts as 1."""
    shared = np.bincount(true[predicted == true], minlength=parts)
    either = np.bincount(predicted, minlength=parts) + np.bincount(true, minlength=parts) - shared
    return float(np.where(either > 0, shared / np.maximum(either, 1), 1).mean())


def normal_errors(predicted: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    """Mean cosine distances between (B, N, 3) unit normals."""
    cosines = np.einsum("...i,...i", predicted, true)
    return {"unoriented_error": 1 - np.abs(cosines).mean(1), "oriented_error": 1 - cosines.mean(1)}


def shape_scores(config: ShapeConfig, outputs: np.ndarray, batch: Batch) -> dict[str, np.ndarray]:
    if config.task == "classifier":
        return {"accuracy": outputs.argmax(1) == batch.labels}
    if config.task == "normals":
        return normal_errors(outputs, batch.targets)
    # As in the papers, a shape's class is known, and only its parts compete.
    ious = [
        part_iou(logits[:, config.part_slice(label)].argmax(1), true, config.parts[label])
        for logits, label, true in zip(outputs, batch.labels, batch.targets, strict=True)
    ]
    return {"instance_miou": np.array(ious)}
