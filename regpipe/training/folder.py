"""A training's folder, which belongs to one recipe."""

from pathlib import Path
from typing import Any

from regpipe.config import config_text, load_config
from regpipe.errors import ConfigError, OutputError
from regpipe.io import atomic_path
from regpipe.io.folders import make_folder

CHECKPOINT = "last.ckpt"


def claim_folder(folder: Path, recipe: Any) -> None:
    """Save the recipe, unless the folder holds another recipe's results, or a user's config."""
    saved = make_folder(folder) / "config.yaml"
    try:
        earlier = load_config(type(recipe)(), saved) if saved.exists() else None
    except ConfigError:  # another program's, or another trainer's
        earlier = None
    if earlier == recipe:
        return
    if (folder / CHECKPOINT).exists() or any(folder.glob("*.safetensors")):
        raise OutputError(
            f"{folder} holds a training with other settings; choose another --out, "
            f"or resume it with --config {saved}"
        )
    if saved.exists() and not (earlier and saved.read_text("utf-8") == config_text(earlier)):
        raise OutputError(f"{saved} would be overwritten; choose another --out")
    with atomic_path(saved) as path:
        path.write_text(config_text(recipe), encoding="utf-8")
