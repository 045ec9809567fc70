"""The fit loop: AdamW on a cosine schedule, with progress, curves and resuming."""

import logging
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import lightning
import torch
from lightning.pytorch.callbacks import Callback, RichProgressBar
from rich.console import Console
from torch.utils.data import DataLoader

from regpipe.config import require_positive
from regpipe.dependencies import require_cuda
from regpipe.errors import InputError
from regpipe.io import atomic_path
from regpipe.training.curves import save_curves
from regpipe.training.folder import CHECKPOINT

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FitConfig:
    epochs: int = 24
    steps_per_epoch: int | None = 1000  # batches, over all devices; unset, a pass over the shapes
    learning_rate: float = 4e-3
    warmup_share: float = 0.03  # of the steps
    weight_decay: float = 0.05
    precision: Literal["32-true", "bf16-mixed"] = "32-true"
    compile: bool = False  # torch.compile: faster steps, but it needs a C++ compiler
    workers: int = 0  # processes that prepare batches; a GPU needs several

    def __post_init__(self) -> None:
        require_positive(self, "epochs", "steps_per_epoch", "learning_rate")


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    devices: int = 1  # GPUs, or processes on a CPU, on each machine
    nodes: int = 1  # machines

    @property
    def processes(self) -> int:
        return self.devices * self.nodes

    def check(self) -> None:
        if self.device == "cuda":
            require_cuda()
            if self.devices > (present := torch.cuda.device_count()):
                raise InputError(f"--devices is {self.devices}, but this machine has {present}")
        if self.nodes > 1 and not {"MASTER_ADDR", "SLURM_JOB_ID"} & os.environ.keys():
            raise InputError("--nodes needs MASTER_ADDR, MASTER_PORT and NODE_RANK to be set")


class Task(lightning.LightningModule):
    """A model, its data and its losses. Subclasses give `measure`."""

    def __init__(self, config: FitConfig, batches: Any, validation: list[Any], seed: int) -> None:
        """`batches[n]` is the n-th training batch. Processes take them in turn."""
        super().__init__()
        self.config, self.batches, self.validation = config, batches, validation
        self.seed, self.unseen_name = seed, "val"
        self.history: list[dict[str, float]] = []

    @property
    def epoch_steps(self) -> int:
        batches = self.config.steps_per_epoch or len(self.batches)
        return math.ceil(batches / self.trainer.world_size)

    @property
    def total_steps(self) -> int:
        return self.config.epochs * self.epoch_steps

    def weight(self, batch: Any) -> int:
        """How much a validation batch counts."""
        return 1

    def measure(self, batch: Any) -> dict[str, torch.Tensor]:
        """The `loss` of a batch, and any other figures to report."""
        raise NotImplementedError

    def training_step(self, batch: Any) -> torch.Tensor:
        loss = self.measure(batch)["loss"]
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def validation_step(self, batch: Any) -> None:
        figures = {f"{self.unseen_name}_{key}": value for key, value in self.measure(batch).items()}
        self.log_dict(figures, batch_size=self.weight(batch))

    def on_train_epoch_start(self) -> None:
        # Dropout then draws the same in a resumed run as in an unbroken one.
        torch.manual_seed(hash((self.seed, self.current_epoch, self.global_rank)))

    def train_dataloader(self) -> DataLoader:
        processes = self.trainer.world_size
        count = self.epoch_steps * processes
        own = range(self.current_epoch * count, (self.current_epoch + 1) * count)
        own = own[self.global_rank :: processes]
        # Without a generator of its own, a loader draws from the one that dropout uses.
        workers, generator = self.config.workers, torch.Generator()
        return DataLoader(
            self.batches,
            None,
            sampler=own,
            num_workers=workers,
            generator=generator,
            pin_memory=self.device.type == "cuda",
            # Forked workers share the data that this process has prepared.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        )

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation, None)  # type: ignore[arg-type]

    def configure_optimizers(self) -> Any:
        config = self.config
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.parameters() if p.ndim > 1]},
            {"params": [p for p in self.parameters() if p.ndim <= 1], "weight_decay": 0.0},
        ]
        optimiser = torch.optim.AdamW(
            groups, config.learning_rate, (0.9, 0.98), weight_decay=config.weight_decay, fused=True
        )
        total = self.total_steps

        def share(step: int) -> float:
            warm = min(1.0, (step + 1) / (config.warmup_share * total + 1))
            return warm * (1 + math.cos(math.pi * step / total)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(
            self.parameters(), 2.0, error_if_nonfinite=True, foreach=True
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["regpipe"] = {
            "format_version": FORMAT_VERSION,
            "history": self.history,
            "processes": self.trainer.world_size,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["regpipe"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{CHECKPOINT}: written by a newer regpipe; upgrade to resume it")
        if (before := checkpoint["regpipe"]["processes"]) != self.trainer.world_size:
            raise InputError(f"{CHECKPOINT}: resume it on as many devices as before, {before}")
        self.history = checkpoint["regpipe"]["history"]


class _Recorder(Callback):
    """After each epoch: a line of progress, the curves and the checkpoint."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self.folder, self.say = folder, say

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
        minutes = seconds * (task.config.epochs - epoch) / 60
        listed = ", ".join(f"{name} {value:.3f}" for name, value in figures.items())
        self.say(f"epoch {epoch}/{task.config.epochs}: {listed}; {minutes:.0f} min left")


def fit(task: Task, folder: Path, hardware: Hardware) -> bool:
    """Train, from the folder's checkpoint if it has one. True in the first process only.

    For several devices, Lightning runs this program again in a process for each.
    """
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    console = Console(stderr=True, soft_wrap=True)
    callbacks: list[Callback] = [_Recorder(folder, console.print)]
    if console.is_terminal:
        callbacks.append(RichProgressBar(console_kwargs={"stderr": True}))
    trainer = lightning.Trainer(
        accelerator=hardware.device,
        devices=hardware.devices,
        num_nodes=hardware.nodes,
        strategy="ddp" if hardware.processes > 1 else "auto",
        use_distributed_sampler=False,
        precision=task.config.precision,
        max_epochs=task.config.epochs,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=console.is_terminal,
        default_root_dir=folder,
    )
    checkpoint = folder / CHECKPOINT
    if checkpoint.exists() and trainer.is_global_zero:
        console.print(f"Resuming from {checkpoint}", markup=False)
    with warnings.catch_warnings():
        # Lightning's advice on workers and its own deprecations are nothing that a user can act on.
        warnings.filterwarnings("ignore", module="lightning")
        trainer.fit(task, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
    return trainer.is_global_zero
