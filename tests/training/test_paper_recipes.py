"""Each paper recipe takes a few steps with its own network, loss and optimiser."""

import numpy as np
import pytest
import torch

from regpipe.config import PRESETS, load_config
from regpipe.datasets.patch_pairs import PatchPairs
from regpipe.models.descriptor import Descriptor
from regpipe.shapes.data.shape_set import ShapeSet, in_unit_ball
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.recipe import ShapeRecipe
from regpipe.shapes.training import ShapeTraining
from regpipe.training.descriptor import DescriptorRecipe, DescriptorTask
from regpipe.training.fit import Hardware, fit

BRIEF = {"epochs": 1, "steps_per_epoch": 2, "workers": 0}
SHAPE_RECIPES = sorted(path.stem for path in PRESETS.glob("[cns]*-paper*.yaml"))


def assert_trains_as_published(task, folder, monkeypatch):
    monkeypatch.setattr("regpipe.training.recording.save_curves", lambda *_: None)
    before = next(task.model.parameters()).detach().clone()
    assert fit(task, folder / "weights.safetensors", Hardware(), lambda model: None)
    assert np.isfinite(task.history[-1]["train_loss"])
    assert not torch.equal(before, next(task.model.parameters()))
    assert (task.trainer.optimizers[0].defaults["betas"], task.config.clip) == ((0.9, 0.999), None)


@pytest.mark.parametrize("name", SHAPE_RECIPES)
def test_shape_recipes(name, tmp_path, monkeypatch):
    recipe = load_config(ShapeRecipe(), name, fit=BRIEF, batch_size=2)
    samples = {"samples": [64, 64] if recipe.model.multi_scale.samples else []}
    few = {"points": 64, "point_tnt": {"anchors": 8}, "multi_scale": samples}
    recipe = load_config(recipe, model=few | {"classes": ["a", "b"], "parts": [2, 2]})
    points = in_unit_ball(np.random.default_rng(0).normal(size=(2, 64, 3)))
    targets = {"segmenter": (points[..., 1] > 0).astype(int), "normals": points}
    shapes = ShapeSet(("a", "b"), np.arange(2), points, targets.get(recipe.model.task), (2, 2))
    task = ShapeTraining(recipe, ShapeNetwork(recipe.model), shapes, shapes)
    assert_trains_as_published(task, tmp_path, monkeypatch)


def test_the_descriptor_has_only_the_papers_outputs(tmp_path, monkeypatch):
    few = {"matches": 3, "simulated_scenes": 1}
    recipe = load_config(DescriptorRecipe(), "descriptor-paper", fit=BRIEF, sampling=few)
    for change in ("random_warp", "random_zoom", "degrade", "crop_apart"):
        monkeypatch.delattr(f"regpipe.datasets.patch_pairs.{change}")
    batches = PatchPairs([], recipe.sampling, recipe.model.patch, 0)
    task = DescriptorTask(recipe, Descriptor(recipe.model), batches, [batches[0]])
    assert_trains_as_published(task, tmp_path, monkeypatch)
    _, compasses, facing = task.model(*map(torch.from_numpy, batches[0].patches))
    assert (compasses.numel(), facing.any()) == (0, False)
