"""Score settings on held-out rooms, which is where they are chosen.

python benchmarks/validate.py data/indoor/val "{}" "{effort: low}" "{describe: {weights: runs/a}}"
"""

from pathlib import Path

import click
import numpy as np
import yaml

from regpipe import Pipeline
from regpipe.datasets.releases import find_scenes
from regpipe.evaluation.validation import Trial, trials
from regpipe.geometry.transforms import rms_distance

_TOLERANCE = 0.2  # metres, over the overlap, as in the 3DMatch protocol
_SEED = 5  # not the calibration's


def _outcome(pipeline: Pipeline, trial: Trial) -> tuple[bool, bool, float]:
    result = pipeline.register(trial.source, trial.target)
    assert trial.transform is not None
    right = rms_distance(result.transform, trial.transform, trial.shared) < _TOLERANCE
    return right, result.verdict == "aligned", result.seconds


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("configs", nargs=-1, required=True)
@click.option("--pairs", default=100, help="Of each kind: as listed, and at 10 to 30 % overlap.")
def main(folder: Path, configs: tuple[str, ...], pairs: int) -> None:
    drawn = list(trials(find_scenes(folder), {"listed": pairs, "narrow": pairs}, _SEED))
    click.echo("| Config | Listed | Narrow | Aligned | Of them wrong | Mean seconds |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    for config in configs:
        pipeline = Pipeline(yaml.safe_load(config))
        right, aligned, seconds = map(
            np.array, zip(*(_outcome(pipeline, t) for t in drawn), strict=True)
        )
        recalls = " | ".join(f"{100 * part.mean():.0f}" for part in np.split(right, 2))
        verdicts = f"{aligned.sum()} | {(aligned & ~right).sum()}"
        click.echo(f"| `{config}` | {recalls} | {verdicts} | {seconds.mean():.3f} |")


if __name__ == "__main__":
    main()
