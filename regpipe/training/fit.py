"""The fit loop: AdamW on a cosine schedule, with progress, curves and resuming."""

import logging
import math
import os
import sys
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
from regpipe.training.folder import CHECKPOINT, holds
from regpipe.training.gain import gain_text
from regpipe.training.recording import Recorder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FitConfig:
    epochs: int = 24
    steps_per_epoch: int | None = 1000  # batches, over all devices; unset, a pass over the shapes
    learning_rate: float = 4e-3
    warmup_share: float = 0.03  # of the steps
    weight_decay: float = 0.05
    beta2: float = 0.98  # Adam's; the papers keep its usual 0.999
    clip: float | None = 2.0  # the longest gradient; unset, any
    precision: Literal["32-true", "bf16-mixed"] = "32-true"
    compile: bool = False  # torch.compile: faster steps, but it needs a C++ compiler
    workers: int = 0  # processes that prepare batches; a GPU needs several

    def __post_init__(self) -> None:
        require_positive(self, "epochs", "steps_per_epoch", "learning_rate", "clip")
        if not 0 <= self.beta2 < 1:
            raise ValueError(f"beta2 must be from 0 to below 1, not {self.beta2}")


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
    """A model, its data and its losses. Subclasses give `model`, `headline` and `measure`."""

    model: Any
    headline: str  # the validation figure that says whether fine-tuning helped

    def __init__(self, config: FitConfig, batches: Any, validation: list[Any], seed: int) -> None:
        """`batches[n]` is the n-th training batch. Processes take them in turn."""
        super().__init__()
        self.config, self.batches, self.validation = config, batches, validation
        self.seed, self.unseen_name = seed, "val"
        self.history: list[dict[str, float]] = []
        # The headline of each validation batch: with the starting weights, and with the latest.
        self.before: list[float] = []
        self.latest: list[float] = []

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

    def on_validation_start(self) -> None:
        self.latest = []

    def validation_step(self, batch: Any) -> None:
        measured = self.measure(batch)
        self.latest.append(float(measured[self.headline]))
        figures = {f"{self.unseen_name}_{key}": value for key, value in measured.items()}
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
            groups,
            config.learning_rate,
            (0.9, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )
        total = self.total_steps

        def share(step: int) -> float:
            warm = min(1.0, (step + 1) / (config.warmup_share * total + 1))
            return warm * (1 + math.cos(math.pi * step / total)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(
            self.parameters(), self.config.clip or math.inf, error_if_nonfinite=True, foreach=True
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["regpipe"] = {
            "format_version": FORMAT_VERSION,
            "history": self.history,
            "before": self.before,
            "latest": self.latest,
            "processes": self.trainer.world_size,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["regpipe"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{CHECKPOINT}: written by a newer regpipe; upgrade to resume it")
        if (before := checkpoint["regpipe"]["processes"]) != self.trainer.world_size:
            raise InputError(f"{CHECKPOINT}: resume it on as many devices as before, {before}")
        self.history = checkpoint["regpipe"]["history"]
        self.before = checkpoint["regpipe"].get("before", [])
        self.latest = checkpoint["regpipe"].get("latest", [])


def fit(
    task: Task, file: Path, hardware: Hardware, save: Callable[[Any], None], tuning: bool = False
) -> bool:
    """Train, from the checkpoint beside the weights `file` if there is one. True in the first
    process only. `save` writes a model to `file`, also if the run is stopped.

    With `tuning`, the starting weights are validated first, and the last are compared with them.
    For several devices, Lightning runs this program again in a process for each.
    """
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    console = Console(stderr=True, soft_wrap=True)
    folder = file.parent
    recorder = Recorder(folder, console.print, save)
    callbacks: list[Callback] = [recorder]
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
    checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
    if checkpoint and trainer.is_global_zero:
        console.print(f"Resuming from {checkpoint}", markup=False)
    headline = f"{task.unseen_name}_{task.headline}"
    with warnings.catch_warnings():
        # Lightning's advice on workers and its own deprecations are nothing that a user can act on.
        warnings.filterwarnings("ignore", module="lightning")
        if tuning and not checkpoint:
            (figures,) = trainer.validate(task, verbose=False)
            task.before = task.latest
            if trainer.is_global_zero:
                console.print(f"starting weights: {headline} {figures[headline]:.3f}")
        try:
            trainer.fit(task, ckpt_path=checkpoint, weights_only=True)
        finally:
            recorder.save_last_epoch()
    if not trainer.is_global_zero:
        return False
    if not holds(file, task.model):  # A finished run's file is kept, with its calibration.
        save(task.model)
    if task.before and len(task.before) == len(task.latest):
        console.print(gain_text(headline, task.before, task.latest))
    return True
