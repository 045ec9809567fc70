"""Train the patch descriptor."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from regpipe.datasets.patch_pairs import PatchPairs, SamplingConfig
from regpipe.datasets.releases import find_scenes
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


@dataclass(frozen=True)
class DescriptorRecipe:
    model: DescriptorConfig = field(default_factory=DescriptorConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    fit: FitConfig = field(default_factory=FitConfig)
    info_nce_share: float = 0.0  # of the steps, from the first; hardest-contrastive takes the rest
    pose_weight: float = 0.3
    facing_weight: float = 0.25
    validation_pairs: int = 64
    data: str | None = None  # a folder of scenes; simulated scans alone if unset
    validation: str | None = None  # held-out rooms; `val` beside `train`, or else split off `data`
    weights: str | None = None  # to fine-tune from; they decide `model`
    seed: int = 0

    def __post_init__(self) -> None:
        if self.fit.steps_per_epoch is None:
            raise ValueError("fit.steps_per_epoch must be set, since patches are drawn without end")


class DescriptorTask(Task):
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
        loss += recipe.pose_weight * losses.pose_loss(
            likeness, cos, sin, batch.turns, batch.negatives
        )
        loss += recipe.facing_weight * losses.facing_loss(facing, batch.facing)
        if self.training:
            return {"loss": loss}

        def wins(scores: Tensor) -> Tensor:
            return scores.diagonal() > scores.masked_fill(~batch.negatives, -torch.inf).amax(1)

        turned_right = (sin.diagonal().atan2(cos.diagonal()) - batch.turns).cos() > 0.94  # 20°
        return {
            "loss": loss,
            "matched": wins(likeness).float().mean(),
            "posed": (wins(likeness + cos.hypot(sin)) & turned_right).float().mean(),
            "faced": ((facing > 0) == (batch.facing > 0)).float().mean(),
        }


def split_scenes(data: str | None, validation: str | None) -> tuple[list[Scene], list[Scene]]:
    """The scenes to train on, and the held-out ones."""
    if data is None:
        return [], find_scenes(Path(validation)) if validation else []
    folder = Path(data)
    if (folder / "train").is_dir():
        folder = folder / "train"
    scenes = find_scenes(folder)
    if validation is None and folder.name == "train" and (folder.parent / "val").is_dir():
        validation = str(folder.parent / "val")
    if validation is not None:
        return scenes, find_scenes(Path(validation))
    if len(scenes) < 2:
        raise InputError(f"{folder} has one scene, so none can be held out; pass --validation")
    held_out = scenes[len(scenes) // 2 % 8 :: 8]
    return [scene for scene in scenes if not any(scene is other for other in held_out)], held_out


def train_descriptor(recipe: DescriptorRecipe, folder: Path, hardware: Hardware) -> Path | None:
    """Train into `folder`, or resume there. Returns the weights file, in the first process."""
    scenes, held_out = split_scenes(recipe.data, recipe.validation)
    torch.manual_seed(recipe.seed)
    model = to_model(load_weights(recipe.weights)) if recipe.weights else Descriptor(recipe.model)
    recipe = dataclasses.replace(recipe, model=model.config)
    claim_folder(folder, recipe)
    patch = recipe.model.patch
    # One pair a batch, as in registration, and the same draws whatever the recipe.
    unseen = PatchPairs(
        held_out, SamplingConfig(1, 128, simulated_share=0), patch, 0, HELD_OUT_SEED
    )
    batches = PatchPairs(scenes, recipe.sampling, patch, recipe.seed)
    if recipe.fit.workers:
        batches.prepare(recipe.fit.workers)
    task = DescriptorTask(
        recipe,
        model.train(),
        batches,
        [unseen[index] for index in range(recipe.validation_pairs)],
    )
    if not fit(task, folder, hardware):
        return None
    # Folder names say nothing to another machine, and may say too much about this one.
    shared = dataclasses.replace(recipe, data=None, validation=None, weights=None)
    record = {
        "recipe": dataclasses.asdict(shared),
        "scenes": [scene.name for scene in scenes],
        "held_out": [scene.name for scene in held_out],
        "last_epoch": task.history[-1],
    }
    path = folder / DEFAULT_WEIGHTS.name
    save_weights(path, to_weights(model, record))
    return path
