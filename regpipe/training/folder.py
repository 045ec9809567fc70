"""A training's folder, which belongs to one recipe."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from regpipe.config import config_text, load_config
from regpipe.errors import ConfigError, OutputError
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder

CHECKPOINT = "last.ckpt"


def _extends(recipe: Any, earlier: Any) -> bool:
    """Whether a recipe differs from the earlier one only by more epochs, or by its workers."""
    fit = replace(earlier.fit, epochs=recipe.fit.epochs, workers=recipe.fit.workers)
    return recipe.fit.epochs >= earlier.fit.epochs and recipe == replace(earlier, fit=fit)


def holds(file: Path, model: Any) -> bool:
    """Whether a weights file has this torch model's values."""
    try:
        stored = load_file(file)
    except SafetensorError, OSError:
        return False
    return all(
        np.array_equal(stored.get(name, ()), value.numpy(force=True))
        for name, value in model.state_dict().items()
    )


def claim_folder(folder: Path, recipe: Any) -> None:
    """Save the recipe, unless the folder holds another recipe's results, or a user's config."""
    saved = make_folder(folder) / "config.yaml"
    try:
        earlier = load_config(type(recipe)(), saved) if saved.exists() else None
    except ConfigError:  # another program's, or another trainer's
        earlier = None
    if earlier == recipe:
        return
    has_results = (folder / CHECKPOINT).exists() or any(folder.glob("*.safetensors"))
    if has_results and not (
        earlier and (folder / CHECKPOINT).exists() and _extends(recipe, earlier)
    ):
        raise OutputError(
            f"{folder} holds a training with other settings; choose another --out, "
            f"or resume it with --config {saved}"
        )
    is_ours = has_results or (earlier and saved.read_text("utf-8") == config_text(earlier))
    if saved.exists() and not is_ours:
        raise OutputError(f"{saved} would be overwritten; choose another --out")
    with atomic_path(saved) as path:
        path.write_text(config_text(recipe), encoding="utf-8")
