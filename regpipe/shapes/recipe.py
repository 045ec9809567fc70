"""Everything that decides a shape network's training."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from regpipe.config import require_positive
from regpipe.errors import InputError
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.data.batches import AugmentationConfig
from regpipe.shapes.data.layouts import load_shapes
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.shape_set import ShapeSet, Up
from regpipe.shapes.models.search import SearchName
from regpipe.training.fit import FitConfig


@dataclass(frozen=True)
class ShapeRecipe:
    model: ShapeConfig = field(default_factory=ShapeConfig)
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    fit: FitConfig = field(default_factory=lambda: FitConfig(steps_per_epoch=None))
    batch_size: int = 32  # on each device
    label_smoothing: float = 0.0
    oriented: bool = False  # whether a normal's sign counts in the loss
    validation_share: float = 0.05  # of the training shapes; at 0, the curves show the test shapes
    simulated_scans: int = 600  # a patch network's data without `data`; a classifier's strangers
    search: SearchName = "auto"
    data: str | None = None
    only: tuple[str, ...] = ()  # the classes to use; all if empty
    up: Up | None = None  # the files' vertical axis; the layout's own if unset
    weights: str | None = None  # to fine-tune from; they decide `model`
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "simulated_scans")
        if self.oriented and self.model.architecture == "patch":
            raise ValueError("oriented is true, but a patch cannot tell a surface's sides apart")
        if self.batch_size < 2:
            raise ValueError("batch_size must be at least 2, for the batch norms")
        if not (0 <= self.validation_share < 1 and 0 <= self.label_smoothing < 1):
            raise ValueError("validation_share and label_smoothing must be from 0 to below 1")

    def shapes(self, split: Any) -> ShapeSet:
        if self.data is None:
            raise InputError("there is nothing to train on; name a folder of shapes with --data")
        request = Request(self.model.task, split, self.model.points, self.only, self.up)
        return load_shapes(Path(self.data), request)
