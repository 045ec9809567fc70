"""The fitted numbers that turn evidence into odds. They are stored with the weights they suit."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.models.weights import DEFAULT_WEIGHTS, load_weights, weights_file

# It names the evidence that the numbers weigh, so it rises whenever that changes.
FORMAT_VERSION = 2
PLAIN = Path(__file__).with_name("fpfh-calibration.json")  # FPFH has no weights to hold its own

Part = dict[str, np.ndarray]


def stored_form(parts: dict[str, Part]) -> dict[str, Any]:
    rounded = {
        name: {key: np.round(values, 4).tolist() for key, values in part.items()}
        for name, part in parts.items()
    }
    return {"format_version": FORMAT_VERSION, **rounded}


@lru_cache(maxsize=8)
def _read(file: Path, modified: int) -> dict[str, Part]:
    stored = json.loads(file.read_bytes()) if file == PLAIN else load_weights(file).calibration
    if stored.get("format_version") != FORMAT_VERSION:
        return {}
    parts = {name: part for name, part in stored.items() if isinstance(part, dict)}
    return {name: {key: np.array(v) for key, v in part.items()} for name, part in parts.items()}


@lru_cache(maxsize=8)
def _has_compass(file: Path, modified: int) -> bool:
    return bool(load_weights(file).config.compass)


def load_calibration(name: str, weights: str | Path | None = None, plain: bool = False) -> Part:
    """The part "verify" or "join". Weights that lack it borrow the shipped weights'.

    `plain` asks for that of a descriptor with no compass, which borrows FPFH's.
    """
    own = weights_file(weights).absolute()
    files = [own, DEFAULT_WEIGHTS]
    if plain:
        files = [PLAIN] if _has_compass(own, own.stat().st_mtime_ns) else [own, PLAIN]
    for file in files:
        if part := _read(file, file.stat().st_mtime_ns).get(name):
            return part
    raise LookupError(f"the shipped weights lack the calibration '{name}'")
