"""A training's figures by epoch, as a table, a picture and TensorBoard's events."""

import csv
from importlib.util import find_spec
from pathlib import Path

from matplotlib.figure import Figure

from regpipe.io import atomic_path


def _to_tensorboard(folder: Path, row: dict[str, float]) -> None:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        for name in row.keys() - {"epoch"}:
            writer.add_scalar(name, row[name], row["epoch"])


def save_curves(folder: Path, history: list[dict[str, float]]) -> None:
    """Called after each epoch."""
    if find_spec("tensorboard"):
        _to_tensorboard(folder / "tensorboard", history[-1])
    with atomic_path(folder / "curves.csv") as path, path.open("w", newline="") as file:
        table = csv.DictWriter(file, list(history[-1]))
        table.writeheader()
        table.writerows(history)
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, shares = figure.subplots(1, 2)
    for name in sorted(history[-1].keys() - {"epoch", "seconds"}):
        axes = losses if name.endswith("loss") else shares
        axes.plot(
            [row["epoch"] for row in history], [row[name] for row in history], ".-", label=name
        )
        axes.set_xlabel("epoch")
        axes.legend()
    with atomic_path(folder / "curves.png") as path:
        figure.savefig(path, format="png")
