"""A training's folder, which belongs to one recipe."""

from pathlib import Path
from typing import Any

from regpipe.config import config_text, load_config
from regpipe.errors import ConfigError, OutputError
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder

CHECKPOINT = "last.ckpt"


def _holds(saved: Path, recipe: Any) -> bool:
    try:
        return saved.exists() and load_config(type(recipe)(), saved) == recipe
    except ConfigError:  # another trainer's
        return False


def claim_folder(folder: Path, recipe: Any) -> None:
    """Save the recipe, unless the folder holds another recipe's results."""
    saved = make_folder(folder) / "config.yaml"
    if not (folder / CHECKPOINT).exists() and not any(folder.glob("*.safetensors")):
        with atomic_path(saved) as path:
            path.write_text(config_text(recipe), encoding="utf-8")
    elif not _holds(saved, recipe):
        raise OutputError(
            f"{folder} holds a training with other settings; choose another --out, "
            f"or resume it with --config {saved}"
        )
