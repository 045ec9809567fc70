"""Train the patch descriptor."""

import dataclasses
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from regpipe.datasets.patch_pairs import Batch, PatchPairs, SamplingConfig
from regpipe.datasets.scenes import Scene
from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.errors import InputError
from regpipe.models.config import DescriptorConfig
from regpipe.models.descriptor import Descriptor
from regpipe.models.export import to_model, to_weights
from regpipe.models.weights import DEFAULT_WEIGHTS, load_weights, save_weights
from regpipe.training import losses
from regpipe.training.fit import FitConfig, Hardware, Task, fit
from regpipe.training.folder import claim_folder
from regpipe.training.scenes import read_scenes, split_scenes

_RIGHT_TURN = 0.94  # the cosine of 20 degrees


@dataclass(frozen=True)
class DescriptorRecipe:
    model: DescriptorConfig = field(default_factory=DescriptorConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    fit: FitConfig = field(default_factory=FitConfig)
    info_nce_share: float = 0.0  # of the steps, from the first; hardest-contrastive takes the rest
    pose_weight: float = 0.3
    facing_weight: float = 0.25
    validation_pairs: int = 64
    data: str | None = None  # scenes, scans or a list of pairs; simulated scans alone if unset
    validation: str | None = None  # held-out rooms; `val` beside `train`, or else split off `data`
    weights: str | None = None  # to fine-tune from; they decide `model`
    seed: int = 0

    def __post_init__(self) -> None:
        if self.fit.steps_per_epoch is None:
            raise ValueError("fit.steps_per_epoch must be set, since patches are drawn without end")


class DescriptorTask(Task):
    headline = "matched"

    def __init__(
        self, recipe: DescriptorRecipe, model: Descriptor, batches: PatchPairs, validation: list
    ) -> None:
        super().__init__(recipe.fit, batches, validation, recipe.seed)
        self.recipe, self.model = recipe, model
        self.run = torch.compile(model.forward) if recipe.fit.compile else model.forward

    def measure(self, batch: Any) -> dict[str, Tensor]:
        outputs = (self.run if self.training else self.model)(*batch.patches)
        with torch.autocast(self.device.type, enabled=False):
            return self._figures(batch, *outputs)

    def _figures(
        self, batch: Any, descriptors: Tensor, compasses: Tensor, facing: Tensor
    ) -> dict[str, Tensor]:
        recipe = self.recipe
        first, second = descriptors.chunk(2)
        likeness = first @ second.T
        cos, sin = losses.compass_turns(*compasses.chunk(2))
        if self.training and self.global_step < recipe.info_nce_share * self.total_steps:
            loss = 0.3 * losses.info_nce(first, second, batch.negatives)
        else:
            loss = losses.hardest_contrastive(first, second, batch.negatives)
        if recipe.model.compass:
            posing = losses.pose_loss(likeness, cos, sin, batch.turns, batch.negatives)
            loss += recipe.pose_weight * posing
        if recipe.model.facing:
            loss += recipe.facing_weight * losses.facing_loss(facing, batch.facing)
        if self.training:
            return {"loss": loss}

        def wins(scores: Tensor) -> Tensor:
            return scores.diagonal() > scores.masked_fill(~batch.negatives, -torch.inf).amax(1)

        shares = {"matched": wins(likeness)}
        if recipe.model.compass:
            turned_right = (sin.diagonal().atan2(cos.diagonal()) - batch.turns).cos() > _RIGHT_TURN
            shares["posed"] = wins(likeness + cos.hypot(sin)) & turned_right
        if recipe.model.facing:
            shares["faced"] = (facing > 0) == (batch.facing > 0)
        return {"loss": loss} | {name: right.float().mean() for name, right in shares.items()}


def _validation_batches(recipe: DescriptorRecipe, held_out: list[Scene]) -> list[Batch]:
    """One pair a batch, as in registration, and the same draws whatever the recipe."""
    sampling = SamplingConfig(1, 128, simulated_share=0, voxel=recipe.sampling.voxel)
    unseen = PatchPairs(held_out, sampling, recipe.model.patch, 0, HELD_OUT_SEED)
    return [unseen[index] for index in range(recipe.validation_pairs)]


def train_descriptor(recipe: DescriptorRecipe, folder: Path, hardware: Hardware) -> Path | None:
    """Train into `folder`, or resume there. Returns the weights file, in the first process."""
    for path in filter(None, (recipe.data, recipe.validation)):
        if not Path(path).exists():
            raise InputError(f"{path}: no such folder")
    torch.manual_seed(recipe.seed)
    model = to_model(load_weights(recipe.weights)) if recipe.weights else Descriptor(recipe.model)
    recipe = dataclasses.replace(recipe, model=model.config)
    claim_folder(folder, recipe)
    read = partial(
        read_scenes, weights=recipe.weights, cache=folder / "cache", workers=torch.get_num_threads()
    )
    scenes, held_out = split_scenes(recipe.data, recipe.validation, read)
    if scenes:
        trained, unseen = (sum(len(scene.pairs) for scene in own) for own in (scenes, held_out))
        print(f"{trained:,} pairs to train on, and {unseen:,} held out", file=sys.stderr)
    patch = recipe.model.patch
    batches = PatchPairs(scenes, recipe.sampling, patch, recipe.seed)
    if recipe.fit.workers:
        batches.prepare(recipe.fit.workers)
    task = DescriptorTask(recipe, model.train(), batches, _validation_batches(recipe, held_out))
    file = folder / DEFAULT_WEIGHTS.name

    def save(model: Descriptor) -> None:
        # Folder names say nothing to another machine, and may say too much about this one.
        shared = dataclasses.replace(recipe, data=None, validation=None, weights=None)
        record = {
            "recipe": dataclasses.asdict(shared),
            "scenes": [scene.name for scene in scenes],
            "held_out": [scene.name for scene in held_out],
            "last_epoch": task.history[-1],
        }
        save_weights(file, to_weights(model, record))

    return file if fit(task, file, hardware, save, tuning=bool(recipe.weights)) else None
