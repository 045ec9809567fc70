"""`regpipe train-descriptor`, and the options that all trainers share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regpipe.commands.options import DEVICE

if TYPE_CHECKING:
    from regpipe.training.fit import Hardware

_COUNT = click.IntRange(min=1)
TUNING_RATE = 5e-4  # a rate for training from scratch would undo what the weights know
_FIT_KEYS = ("epochs", "steps_per_epoch", "precision", "compile", "workers")


def training_options(task: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds `out`, and keyword arguments for `prepare`."""
    options = [
        click.option(
            "--config", metavar="NAME_OR_FILE", help="A recipe.  [default: a compact one]"
        ),
        click.option(
            "-o",
            "--out",
            type=click.Path(path_type=Path),
            default=f"runs/{task}",
            show_default=True,
            help="Folder for the weights, config, curves and checkpoint.",
        ),
        click.option(
            "--weights",
            type=click.Path(),
            help='Fine-tune these weights, or shipped ones: "default"'
            + (' or "simulated".' if task == "descriptor" else "."),
        ),
        click.option("--epochs", type=_COUNT, help="[default: the recipe's]"),
        click.option("--steps-per-epoch", type=_COUNT, help="[default: the recipe's]"),
        click.option(
            "--precision",
            type=click.Choice(["32-true", "bf16-mixed"]),
            help="bf16-mixed is faster on hardware with bfloat16.  [default: the recipe's]",
        ),
        click.option(
            "--compile", is_flag=True, default=None, help="Faster steps. Needs a C++ compiler."
        ),
        click.option(
            "--workers",
            type=_COUNT,
            help="Processes that prepare batches.  [default: the recipe's]",
        ),
        click.option("--seed", type=click.IntRange(min=0), help="[default: 0]"),
        click.option("--threads", type=_COUNT, help="For each process.  [default: all cores]"),
        DEVICE,
        click.option(
            "--devices", type=_COUNT, default=1, help="GPUs, or CPU processes, on each machine."
        ),
        click.option(
            "--nodes",
            type=_COUNT,
            default=1,
            help="Machines. Run on each, with MASTER_ADDR, MASTER_PORT and NODE_RANK set.",
        ),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def prepare(
    defaults: Any,
    config: str,
    threads: int | None,
    device: str | None,
    devices: int,
    nodes: int,
    **overrides: Any,
) -> tuple[Any, Hardware]:
    """Set this process up for training. Returns the recipe that the options describe."""
    from regpipe.config import load_config, updated
    from regpipe.dependencies import needs_extra
    from regpipe.training import process
    from regpipe.training.fit import Hardware

    with needs_extra("train"):
        import onnxscript  # noqa: F401 (the export needs it, and comes only after the training)
    hardware = Hardware(device or "cpu", devices, nodes)
    hardware.check()
    process.tune(threads)
    fit = {key: value for key in _FIT_KEYS if (value := overrides.pop(key))}
    if load_config(defaults, config, **overrides).weights:
        defaults = updated(defaults, {"fit": {"learning_rate": TUNING_RATE}})
    return load_config(defaults, config, fit=fit, **overrides), hardware


def _calibrate(weights: Path, recipe: Any, rounds: int | None, workers: int | None) -> None:
    from regpipe.models.weights import load_weights
    from regpipe.pipeline.search.runner import available_cores
    from regpipe.report.progress import track

    if "join" in load_weights(weights).calibration:  # the last part that is stored
        return
    later = f"They borrow the shipped verdict until you run: regpipe calibrate {weights.parent}"
    if rounds == 0:
        click.echo(f"The weights are not calibrated. {later}", err=True)
        return
    from regpipe.training import calibration

    rounds = rounds or calibration.rounds_for(recipe.fit.epochs * recipe.fit.steps_per_epoch)
    if not rounds:
        click.echo(f"Weights of so few steps are not calibrated. {later}", err=True)
        return
    click.echo(f"{weights} is ready. Calibrating its verdict, in {rounds} rounds", err=True)
    data = calibration.usable_data(recipe.data)
    calibration.calibrate(weights, data, rounds, workers or available_cores(), track=track)


@click.command("train-descriptor")
@click.option(
    "--data",
    type=click.Path(),
    help="A folder of scans, a pairs.tsv, or a release of 3DMatch.  [default: simulated scans]",
)
@click.option(
    "--validation",
    type=click.Path(),
    help="Held-out scenes.  [default: val beside train, or a part of the data]",
)
@click.option(
    "--calibration-rounds",
    type=click.IntRange(min=0),
    help="For the verdict, at the end; 0 skips it.  [default: 15 to 45, by the run's length]",
)
@training_options("descriptor")
def train_descriptor(
    config: str | None, out: Path, calibration_rounds: int | None, **options: Any
) -> None:
    """Train the patch descriptor, and calibrate its verdict.

    The same command resumes a run that was stopped, and extends it with more --epochs.

    \b
    Example:
      regpipe train-descriptor --data my-scans --weights default -o runs/mine
      regpipe register a.ply b.ply --weights runs/mine
    """
    from regpipe.dependencies import needs_extra

    with needs_extra("train"):
        from regpipe.training import descriptor
    config = config or ("descriptor-tune" if options["weights"] else "descriptor")
    recipe, hardware = prepare(descriptor.DescriptorRecipe(), config, **options)
    if weights := descriptor.train_descriptor(recipe, out, hardware):
        _calibrate(weights, recipe, calibration_rounds, options["threads"])
        click.echo(weights)
