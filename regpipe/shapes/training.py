"""Train a classifier, a part segmenter or a normal estimator."""

from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from regpipe.errors import InputError
from regpipe.models.weights import load_shape_weights, save_weights, weights_name
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.data.batches import (
    Batch,
    ShapeBatches,
    evaluation_batches,
)
from regpipe.shapes.data.scanning import strangers
from regpipe.shapes.data.shape_set import ShapeSet
from regpipe.shapes.doubt import calibrate_doubt
from regpipe.shapes.metrics import HEADLINES, shape_scores
from regpipe.shapes.models.export import build_network, to_model, to_weights
from regpipe.shapes.models.links import find_links
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.models.search import choose_search
from regpipe.shapes.patch_training import PatchTraining
from regpipe.shapes.recipe import ShapeRecipe
from regpipe.training.fit import Hardware, Task, fit
from regpipe.training.folder import claim_folder


class ShapeTraining(Task):
    def __init__(
        self, recipe: ShapeRecipe, model: ShapeNetwork, shapes: ShapeSet, unseen: ShapeSet
    ) -> None:
        points, size = recipe.model.points, recipe.batch_size
        others = None
        if recipe.augmentation.strangers:
            others = strangers(range(recipe.simulated_scans), points)
        batches = ShapeBatches(shapes, points, size, recipe.augmentation, recipe.seed, others)
        super().__init__(recipe.fit, batches, evaluation_batches(unseen, points, size), recipe.seed)
        self.recipe, self.model = recipe, model
        self.headline = HEADLINES[recipe.model.task]
        self.unseen_name = "val" if recipe.validation_share else "test"
        self.run = torch.compile(model.forward) if recipe.fit.compile else model.forward
        self.first_parts = torch.nn.Buffer(torch.tensor([0, *accumulate(recipe.model.parts)]))

    def weight(self, batch: Batch) -> int:
        return len(batch.labels)

    def measure(self, batch: Any) -> dict[str, Tensor]:
        config = self.recipe.model
        search = choose_search(self.recipe.search, self.device.type)
        links = find_links(batch.points, config, search)
        outputs = (self.run if self.training else self.model)(batch.points, links)
        figures = {"loss": self._loss(outputs, batch)}
        if not self.training:
            on_host = Batch(*(part.numpy(force=True) for part in batch))
            scores = shape_scores(config, outputs.numpy(force=True), on_host)
            figures |= {name: outputs.new_tensor(score.mean()) for name, score in scores.items()}
        return figures

    def _loss(self, outputs: Tensor, batch: Any) -> Tensor:
        recipe, targets = self.recipe, batch.targets
        if recipe.model.task == "normals":
            cosines = (outputs * targets).sum(-1)
            return 1 - (cosines if recipe.oriented else cosines.abs()).mean()
        if recipe.model.task == "segmenter":
            outputs, targets = outputs.mT, targets + self.first_parts[batch.labels, None]
        return functional.cross_entropy(outputs, targets, label_smoothing=recipe.label_smoothing)


def _network(config: ShapeConfig, start: Any) -> Any:
    """A new network, or `start` with a new last layer if its classes are others."""
    if start is not None and start.config == config:
        return start.train()
    model = build_network(config)
    if start is not None and isinstance(model, ShapeNetwork):
        fresh = model.state_dict()
        last_layer = {name: fresh[name] for name in model.output_parameters()}
        model.load_state_dict(start.state_dict() | last_layer)
    return model


def _split(recipe: ShapeRecipe) -> tuple[ShapeRecipe, ShapeSet, ShapeSet]:
    """The recipe with the data's classes, the shapes to train on, and those to follow."""
    task, shapes = recipe.model.task, recipe.shapes("train")
    classes = () if task == "normals" else shapes.classes
    recipe = replace(recipe, model=replace(recipe.model, classes=classes, parts=shapes.parts))
    if recipe.validation_share:
        shapes, unseen = shapes.split(recipe.validation_share)
    else:
        unseen = recipe.shapes("test").numbered_as(classes, shapes.parts)
    if len(shapes) < 2 or not len(unseen) or (task == "classifier" and len(classes) < 2):
        raise InputError(
            f"{recipe.data}: too few shapes; a class needs three, and a classifier two classes"
        )
    return recipe, shapes, unseen


def train_shapes(recipe: ShapeRecipe, folder: Path, hardware: Hardware) -> Path | None:
    """Train into `folder`, or resume there. Returns the weights file, in the first process."""
    task, start = recipe.model.task, None
    choose_search(recipe.search, hardware.device)  # so that a missing library is named at once
    if recipe.weights:
        start = to_model(load_shape_weights(recipe.weights, task))
        recipe = replace(recipe, model=start.config)
    patchwise = recipe.model.architecture == "patch"
    shapes: Any = None
    unseen: Any = None
    if recipe.data or not patchwise:
        recipe, shapes, unseen = _split(recipe)
    claim_folder(folder, recipe)
    torch.manual_seed(recipe.seed)
    model = _network(recipe.model, start)
    training = (PatchTraining if patchwise else ShapeTraining)(recipe, model, shapes, unseen)
    file = folder / weights_name(task)

    def save(model: Any) -> None:
        record = {
            "recipe": asdict(replace(recipe, data=None, weights=None)),  # paths are private
            "shapes": len(shapes) if shapes else recipe.simulated_scans,
            "history": training.history,
        }
        save_weights(file, to_weights(model, record))

    # With other classes the last layer is new, so there is nothing to compare with.
    if not fit(training, file, hardware, save, tuning=model is start):
        return None
    if task == "classifier" and recipe.validation_share:
        calibrate_doubt(file, unseen, hardware.device)
    return file
