"""A trained shape network's figures on a data set's test shapes."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.evaluation.spreadsheet import write_rows, write_text
from regpipe.models.weights import Weights
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.data.batches import evaluation_batches
from regpipe.shapes.data.layouts import load_shapes
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.shape_set import Up
from regpipe.shapes.metrics import shape_scores
from regpipe.shapes.normals import patch_normals
from regpipe.shapes.runtime import Predict, predictor, vote

FORMAT_VERSION = 1
_STATISTICS = "running_mean", "running_var", "num_batches_tracked"  # of batch norms
_CLASS_MEANS = {"accuracy": "mean_class_accuracy", "instance_miou": "class_miou"}


def _best_test_epoch(weights: Weights[ShapeConfig], name: str) -> dict[str, float] | None:
    """Known if the training followed the test shapes. Being chosen on them, it flatters."""
    history = [row for row in weights.training.get("history", []) if f"test_{name}" in row]
    if not history:
        return None
    best = (min if name.endswith("error") else max)(history, key=lambda row: row[f"test_{name}"])
    return {"epoch": best["epoch"], name: best[f"test_{name}"]}


def _cost(weights: Weights[ShapeConfig]) -> dict[str, int | None]:
    """Counting FLOPs needs torch."""
    learned = (v.size for name, v in weights.tensors.items() if not name.endswith(_STATISTICS))
    if not find_spec("torch"):
        return {"parameters": sum(learned), "flops": None}
    from regpipe.shapes.models.cost import count_flops

    return {"parameters": sum(learned), "flops": count_flops(weights)}


def shape_outputs(config: ShapeConfig, predict: Predict, shapes: np.ndarray) -> np.ndarray:
    if config.architecture == "patch":
        return np.stack([patch_normals(points, config.patch, predict) for points in shapes])
    return predict(shapes)


def evaluate_shapes(
    weights: Weights[ShapeConfig],
    folder: Path,
    only: tuple[str, ...] = (),
    up: Up | None = None,
    device: str = "cpu",
) -> dict[str, Any]:
    """One pass over each shape, as in the papers; `voted_accuracy` is what `classify` gets.

    `only` defaults to the training's classes.
    """
    config, recipe = weights.config, weights.training.get("recipe", {})
    request = Request(config.task, "test", config.points, only or tuple(recipe.get("only", ())), up)
    predict = predictor(weights, device)
    shapes = load_shapes(folder, request).numbered_as(config.classes, config.parts)
    scored, guesses = [], list[Any]()
    for batch in evaluation_batches(shapes, config.points, 32):
        outputs = shape_outputs(config, predict, batch.points)
        scored.append(shape_scores(config, outputs, batch))
        if config.task == "classifier":
            guesses.extend(outputs.argmax(1))
            passes = zip(batch.points[:, None], outputs, strict=True)
            voted = [vote(weights, predict, *each).argmax() for each in passes]
            scored[-1]["voted_accuracy"] = np.equal(voted, batch.labels)
    scores = {name: np.concatenate([batch[name] for batch in scored]) for name in scored[0]}
    figures: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "task": config.task,
        "architecture": config.architecture,
        "shapes": len(shapes),
        **_cost(weights),
        **{name: float(values.mean()) for name, values in scores.items()},
    }
    headline = "oriented_error" if config.task == "normals" and recipe.get("oriented") else None
    headline = headline or next(iter(scores))
    classes = {
        shapes.classes[label]: float(scores[headline][shapes.labels == label].mean())
        for label in np.unique(shapes.labels)
    }
    if headline in _CLASS_MEANS:
        figures[_CLASS_MEANS[headline]] = float(np.mean(list(classes.values())))
    figures |= {"best_test_epoch": _best_test_epoch(weights, headline), "classes": classes}
    if guesses:
        counts = np.zeros((config.outputs, config.outputs), int)
        np.add.at(counts, (shapes.labels, guesses), 1)
        figures["confusion"] = {"classes": list(config.classes), "counts": counts.tolist()}
    return figures


def save_evaluation(folder: Path, figures: dict[str, Any]) -> None:
    write_text(folder / "evaluation.json", json.dumps(figures, indent=1))
    if confusion := figures.get("confusion"):
        names, counts = confusion["classes"], confusion["counts"]
        rows = [[name, *row] for name, row in zip(names, counts, strict=True)]
        write_rows(folder / "confusion.csv", [["true class, by predicted class", *names], *rows])
