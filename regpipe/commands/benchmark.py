"""`regpipe benchmark`: register many pairs, and score them."""

import re
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from regpipe.commands.options import pipeline_options

_RUNS = Path("runs/benchmark")
_PATH = click.Path(path_type=Path, readable=False)
_SELECTION = {"folder", "split", "scene", "every", "non_consecutive"}


def _counts(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    if not re.fullmatch(r"0|[1-9]\d*(, *[1-9]\d*)*", text):
        raise click.BadParameter("give counts such as 5000 or 5000,1000, or 0 alone")
    return sorted({int(part) for part in text.split(",")} - {0}, reverse=True)


def _allow_only(context: click.Context, mode: str, names: set[str]) -> None:
    for option in context.command.params:
        source = context.get_parameter_source(str(option.name))
        if source is ParameterSource.COMMANDLINE and option.name not in {mode, "as_json", *names}:
            raise click.UsageError(f"{option.opts[-1]} has no effect with --{mode}")


@click.command()
@click.argument("folder", type=_PATH)
@click.option(
    "--split",
    type=click.Choice(["3dmatch", "3dlomatch"], case_sensitive=False),
    default="3dmatch",
    show_default=True,
)
@click.option("--rotated", is_flag=True, help="Give each scan a seeded random rotation and shift.")
@click.option("--scene", multiple=True, help="Only scenes with this in their name. Repeatable.")
@click.option(
    "--every", type=click.IntRange(min=1), default=1, metavar="N", help="Only every Nth pair."
)
@click.option(
    "--non-consecutive", is_flag=True, help="Only the pairs that registration recall counts."
)
@click.option(
    "--keypoints",
    default="5000",
    show_default=True,
    callback=_counts,
    metavar="N[,N...]",
    help="Keypoints a scan for feature-match recall. 0 skips it.",
)
@click.option(
    "--poses", type=_PATH, help="Score this folder's SCENE/est.log, and register nothing."
)
@click.option("--show", is_flag=True, help="FOLDER is a run's output: print its tables again.")
@click.option(
    "--against",
    type=_PATH,
    help="FOLDER is a run's output: compare it with this run, pair by pair.",
)
@click.option("-o", "--output", type=_PATH, help=f"Folder for results.  [default: one in {_RUNS}]")
@click.option("--cache", type=_PATH, help=f"[default: OUTPUT/cache with -o, else {_RUNS}/cache]")
@click.option(
    "--workers", type=click.IntRange(min=1), help="Local processes.  [default: --threads]"
)
@click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@pipeline_options
@click.pass_context
def benchmark(
    context: click.Context, as_json: bool, show: bool, against: Path | None, **options: Any
) -> None:
    """Register and score the pairs in FOLDER.

    FOLDER holds the 3DMatch test set, in the official layout or Predator's; ETH; KITTI odometry; or
    your own pairs.tsv with the columns source and target. It may also be such a list itself. Run a
    stopped command again to resume it. The exit status is 3 if the pipeline raised an error on any
    pair.

    \b
    Examples:
      regpipe benchmark data/3dmatch --split 3dlomatch --rotated
      regpipe benchmark data/3dmatch --every 10 --keypoints 0
      regpipe benchmark data/3dmatch --poses other-method/
      regpipe benchmark survey/pairs.csv -o results/
      regpipe benchmark results/ --against earlier-results/
    """
    if show:
        _allow_only(context, "show", {"folder"})
    elif against:
        _allow_only(context, "against", {"folder"})
    elif options["poses"]:
        _allow_only(context, "poses", {"output", *_SELECTION})
    elif options["cluster"] and options["workers"]:
        raise click.UsageError("--workers has no effect with --cluster")

    import json

    from regpipe.evaluation.outputs import read_summary
    from regpipe.report.tables import summary_text

    if against:
        from regpipe.evaluation.paired import compare_runs, comparison_text

        comparison = compare_runs(options["folder"], against)
        click.echo(json.dumps(comparison) if as_json else comparison_text(comparison), nl=as_json)
        return
    summary = read_summary(options["folder"]) if show else _run(**options)
    click.echo(json.dumps(summary) if as_json else summary_text(summary), nl=as_json)
    if summary["error_pairs"] and not summary["settings"].get("poses"):
        context.exit(3)


def _run(
    folder: Path,
    split: str,
    scene: tuple[str, ...],
    every: int,
    non_consecutive: bool,
    rotated: bool,
    keypoints: list[int],
    poses: Path | None,
    output: Path | None,
    cache: Path | None,
    workers: int | None,
    cluster: str | None,
    **options: Any,
) -> dict[str, Any]:
    import logging
    from contextlib import closing

    from regpipe.api import pipeline_config
    from regpipe.datasets.benchmark_sets import find_benchmark, subsample
    from regpipe.evaluation import outputs
    from regpipe.evaluation.benchmark import run_benchmark, score_poses
    from regpipe.evaluation.summary import summarise
    from regpipe.jobs import provenance
    from regpipe.jobs.batch import Batch
    from regpipe.jobs.workers import DaskWorkers, LocalWorkers
    from regpipe.pipeline.search.runner import available_cores
    from regpipe.report.progress import track
    from regpipe.report.recall_plots import save_recall_plots
    from regpipe.report.tables import summary_text

    scenes = subsample(find_benchmark(folder, split, scene), every, non_consecutive)
    settings = {
        "folder": str(folder.resolve()),
        "split": split if scenes[0].is_log and not scenes[0].limits else "pairs",
        "scenes": scene,
        "every": every,
        "non_consecutive": non_consecutive,
    }
    config = None if poses else pipeline_config(**options)
    if config:
        settings |= {"rotated": rotated, "keypoints": keypoints}
    elif poses:
        if output and output.resolve() == poses.resolve():
            raise click.UsageError("--output would overwrite the poses; give another folder")
        settings["poses"] = str(poses.resolve())
        rows = score_poses(scenes, poses)
    cache = cache or (output or _RUNS) / "cache"
    identity = provenance.text_hash((settings, config and provenance.pipeline_key(config)))
    output = output or _RUNS / f"{settings['split']}{'-rotated' * rotated}-{identity[:8]}"
    outputs.claim_folder(output)
    about = provenance.provenance(config)
    if config:
        # Dask logs a page of tracebacks for a lost scheduler, which gets one line here.
        logging.getLogger("distributed.client").disabled = True
        count = workers or config.threads or available_cores()
        with closing(DaskWorkers(cluster) if cluster else LocalWorkers(count)) as pool:
            rows = run_benchmark(scenes, Batch(config, cache, pool, track), keypoints, rotated)
    figures = summarise(rows) | {"settings": settings, "output": str(output), **about}
    summary = outputs.save_run(output, rows, figures, config)
    outputs.write_text(output / "tables.md", summary_text(summary))
    save_recall_plots(output / "recall.png", rows)
    click.echo(f"Saved to {output}", err=True)
    return summary
