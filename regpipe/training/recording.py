"""What a training leaves as it goes: progress, curves, a checkpoint and usable weights."""

import copy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.callbacks import Callback

from regpipe.io import atomic_path
from regpipe.training.curves import save_curves
from regpipe.training.folder import CHECKPOINT

_EXPORT_SECONDS = 120  # at least, between two weight files: an export takes several


class Recorder(Callback):
    """`save` writes a model's weights file."""

    def __init__(self, folder: Path, say: Callable[[str], None], save: Callable[[Any], None]):
        self.folder, self.say, self.save = folder, say, save
        self.unsaved: Any = None  # the model of the last finished epoch
        self.saved_at = time.perf_counter()

    def save_last_epoch(self) -> None:
        if self.unsaved is not None:
            self.save(self.unsaved)
            self.unsaved, self.saved_at = None, time.perf_counter()

    def on_train_epoch_start(self, trainer: lightning.Trainer, task: Any) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer: lightning.Trainer, task: Any) -> None:
        epoch, seconds = trainer.current_epoch + 1, time.perf_counter() - self.started
        figures = {name: float(value) for name, value in sorted(trainer.callback_metrics.items())}
        task.history.append({"epoch": epoch, "seconds": seconds, **figures})
        if not trainer.is_global_zero:
            trainer.save_checkpoint(self.folder / CHECKPOINT)  # waits for the first, which writes
            return
        save_curves(self.folder, task.history)
        with atomic_path(self.folder / CHECKPOINT) as temporary:
            trainer.save_checkpoint(temporary, weights_only=False)
        self.unsaved = copy.deepcopy(task.model)
        if time.perf_counter() > self.saved_at + _EXPORT_SECONDS:
            self.save_last_epoch()
        minutes = seconds * (task.config.epochs - epoch) / 60
        listed = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
        self.say(f"epoch {epoch}/{task.config.epochs}: {listed}; {minutes:.0f} min left")
