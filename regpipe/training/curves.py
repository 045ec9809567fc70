"""A training's figures by epoch, as a table and a picture."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from regpipe.io import atomic_path


def save_curves(folder: Path, history: list[dict[str, float]]) -> None:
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
