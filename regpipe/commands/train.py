"""`regpipe train-descriptor`."""

from pathlib import Path

import click

from regpipe.commands.options import DEVICE

_COUNT = click.IntRange(min=1)


@click.command("train-descriptor")
@click.option("--config", metavar="NAME_OR_FILE", help="A recipe.  [default: descriptor]")
@click.option("--data", type=click.Path(), help="Training scenes.  [default: simulated scans]")
@click.option(
    "--validation",
    type=click.Path(),
    help="Held-out scenes.  [default: val beside train, or every 8th scene]",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    default="runs/descriptor",
    show_default=True,
    help="Folder for the weights, config, curves and checkpoint.",
)
@click.option("--weights", type=click.Path(), help='Fine-tune these weights, or "default".')
@click.option("--epochs", type=_COUNT, help="[default: the recipe's]")
@click.option("--steps-per-epoch", type=_COUNT, help="[default: the recipe's]")
@click.option("--seed", type=click.IntRange(min=0), help="[default: 0]")
@click.option("--threads", type=_COUNT, help="[default: all cores]")
@DEVICE
def train_descriptor(
    config: str | None,
    out: Path,
    epochs: int | None,
    steps_per_epoch: int | None,
    threads: int | None,
    device: str | None,
    **overrides: str | int | None,
) -> None:
    """Train the patch descriptor. The same command resumes a run that was stopped.

    \b
    Example:
      regpipe train-descriptor --data data/3dmatch -o runs/mine
      regpipe register a.ply b.ply --weights runs/mine
    """
    from regpipe.config import load_config, updated
    from regpipe.dependencies import needs_extra, require_cuda

    with needs_extra("train"):
        import onnxscript  # noqa: F401 (the export needs it, and comes only after the training)

        from regpipe.training import descriptor, process
    if device == "cuda":
        require_cuda()
    process.tune(threads)
    recipe = load_config(descriptor.DescriptorRecipe(), config or "descriptor", **overrides)
    length = {"epochs": epochs, "steps_per_epoch": steps_per_epoch}
    recipe = updated(recipe, {"fit": {name: value for name, value in length.items() if value}})
    click.echo(descriptor.train_descriptor(recipe, out, device or "cpu"))
