"""The patch network's data and loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.shapes.data.patch_batches import PatchBatch, PatchBatches, cut_patches, in_batches
from regpipe.shapes.data.shape_set import ShapeSet
from regpipe.shapes.data.simulated import Scan, simulated_scan
from regpipe.shapes.models.patch_net import PatchNetwork
from regpipe.shapes.recipe import ShapeRecipe
from regpipe.training.fit import Task

_PROBES = 400  # patches from each scan
_VALIDATION_PROBES = 100
_VALIDATION_SCANS = 96  # at most


def _scans(shapes: ShapeSet | None, seeds: range, probes: int) -> Iterator[Scan]:
    """The shapes; or without any, the simulated scans of those seeds."""
    if shapes is None or shapes.targets is None:
        return (simulated_scan(seed, probes) for seed in seeds)
    rows = np.arange(min(probes, shapes.points.shape[1]))
    pairs = zip(shapes.points, shapes.targets, strict=True)
    return (Scan(points, rows, normals[rows]) for points, normals in pairs)


class PatchTraining(Task):
    headline = "unoriented_error"

    def __init__(
        self,
        recipe: ShapeRecipe,
        model: PatchNetwork,
        shapes: ShapeSet | None,
        unseen: ShapeSet | None,
    ) -> None:
        config, count = recipe.model.patch, recipe.simulated_scans
        held_out = range(HELD_OUT_SEED, HELD_OUT_SEED + min(count, _VALIDATION_SCANS))
        pool = cut_patches(_scans(shapes, range(count), _PROBES), config)
        validation = cut_patches(_scans(unseen, held_out, _VALIDATION_PROBES), config)
        batches = PatchBatches(pool, recipe.batch_size, recipe.seed)
        super().__init__(recipe.fit, batches, in_batches(validation, batches.size), recipe.seed)
        self.model = model
        self.run = torch.compile(model.forward) if recipe.fit.compile else model.forward

    def weight(self, batch: PatchBatch) -> int:
        return len(batch.normals)

    def measure(self, batch: Any) -> dict[str, Tensor]:
        normals = (self.run if self.training else self.model)(batch.patches).float()
        sines = torch.linalg.cross(normals, batch.normals).norm(dim=-1)
        # The sine keeps flat faces exact, and its square weighs the large errors at edges.
        figures = {"loss": (sines + 2 * sines.square()).mean()}
        if not self.training:
            figures["unoriented_error"] = 1 - (normals * batch.normals).sum(-1).abs().mean()
        return figures
