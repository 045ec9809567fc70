"""`regpipe train-classifier`, `train-segmenter` and `train-normals`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from regpipe.commands.evaluate import data_options, show_evaluation
from regpipe.commands.train import TUNING_RATE, prepare, training_options
from regpipe.errors import ConfigError

_ARCHITECTURES = {"classifier": "point-tnt", "segmenter": "point-tnt", "normals": "patch"}
_HELP = """{summary} The same command resumes a run that was stopped.

It ends with the last epoch's figures on the test shapes.

\b
Example:
  regpipe train-{task} --data data/{data} -o runs/mine
  regpipe {use} shape.ply --weights runs/mine
"""


def _preset(task: Any, model: str | None, weights: str | None, out: Path) -> str:
    """The compact recipe of the architecture that is asked for, fine-tuned or being resumed."""
    from regpipe.config import load_config
    from regpipe.models.weights import load_shape_weights
    from regpipe.shapes.recipe import ShapeRecipe
    from regpipe.training.folder import CHECKPOINT

    if weights and not model:
        model = load_shape_weights(weights, task).config.architecture
    elif task == "normals" and not model and (out / CHECKPOINT).exists():
        with suppress(ConfigError):  # another trainer's, whose folder is refused later
            model = load_config(ShapeRecipe(), out / "config.yaml").model.architecture
    return f"{task}-{model or _ARCHITECTURES[task]}"


def _trainer(task: Any, **words: str) -> click.Command:
    @click.command(f"train-{task}", help=_HELP.format(task=task, **words))
    @data_options
    @click.option(
        "--model",
        type=click.Choice(["point-tnt", "multi-scale", *["patch"] * (task == "normals")]),
        help=f"The architecture.  [default: the recipe's, or {_ARCHITECTURES[task]}]",
    )
    @click.option(
        "--search",
        type=click.Choice(["auto", "kernel", "torch-cluster"]),
        help="For sampling and neighbours.  [default: auto, torch-cluster on a GPU if installed]",
    )
    @click.option("--no-test", is_flag=True, help="Leave the test shapes unseen.")
    @training_options(task)
    def train(
        model: str | None, config: str | None, out: Path, no_test: bool, **options: Any
    ) -> None:
        from regpipe.config import updated
        from regpipe.dependencies import needs_extra
        from regpipe.models.weights import load_shape_weights
        from regpipe.shapes.evaluation import evaluate_shapes, save_evaluation

        with needs_extra("train"):
            from regpipe.shapes.recipe import ShapeRecipe
            from regpipe.shapes.training import train_shapes
        defaults = updated(ShapeRecipe(), {"model": {"task": task}})
        options["only"] = options["only"] or None
        preset = config or _preset(task, model, options["weights"], out)
        recipe, hardware = prepare(defaults, preset, **options)
        if recipe.weights and not config:
            recipe = updated(recipe, {"fit": {"learning_rate": TUNING_RATE}})
        if recipe.model.task != task:
            raise ConfigError(f"{config} is a recipe for train-{recipe.model.task}")
        network = (
            load_shape_weights(recipe.weights, task).config if recipe.weights else recipe.model
        )
        if model and network.architecture != model:
            source = recipe.weights or config
            raise ConfigError(f"{source} is for {network.architecture}, but --model is {model}")
        if not (path := train_shapes(recipe, out, hardware)):
            return
        if recipe.data and not no_test:
            weights, data = load_shape_weights(path), Path(recipe.data)
            figures = evaluate_shapes(weights, data, recipe.only, recipe.up, hardware.device)
            save_evaluation(out, figures)
            show_evaluation(figures, err=True)
        click.echo(path)

    return train


train_classifier = _trainer(
    "classifier", summary="Train a shape classifier.", data="modelnet40", use="classify"
)
train_segmenter = _trainer(
    "segmenter", summary="Train a part segmenter.", data="shapenetpart", use="segment"
)
train_normals = _trainer(
    "normals", summary="Train a normal estimator.", data="modelnet40_normals", use="normals"
)
