"""Time the shape networks beside their plain versions, in CPU milliseconds a shape on one thread.

python benchmarks/shape_speed.py classifier-point-tnt-paper classifier-multi-scale-paper
"""

import copy
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click
import torch
from plain_shapes import PlainSearch, plain_copy

from regpipe.config import load_config
from regpipe.geometry.sampling import Search
from regpipe.report.tables import markdown_table
from regpipe.shapes.models.links import find_links
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.models.search import HostSearch
from regpipe.shapes.training import ShapeRecipe
from regpipe.training import process

Job = Callable[[], object]


def _jobs(
    model: ShapeNetwork, search: Search, points: torch.Tensor, bfloat16: bool, compiled: bool
) -> list[Job]:
    """The search alone, inference, and a training step. The last two include the search."""
    model = copy.deepcopy(model)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    network: Any = torch.compile(model.forward, dynamic=False) if compiled else model

    def forward(training: bool) -> torch.Tensor:
        model.train(training)
        links = find_links(points, model.config, search)
        with torch.autocast("cpu", enabled=bfloat16), torch.set_grad_enabled(training):
            return network(points, links)

    def step() -> None:
        optimiser.zero_grad()
        forward(True).logsumexp(-1).mean().backward()
        optimiser.step()

    return [lambda: find_links(points, model.config, search), lambda: forward(False), step]


def _seconds(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


@click.command(help=__doc__)
@click.argument("recipes", nargs=-1, required=True)
@click.option("--batch", default=8, show_default=True)
@click.option("--repeats", default=5, show_default=True)
@click.option("--compile", "compiled", is_flag=True, help="Add --compile --precision bf16-mixed.")
def main(recipes: tuple[str, ...], batch: int, repeats: int, compiled: bool) -> None:
    process.tune(1)
    torch.manual_seed(0)
    rows = []
    for name in recipes:
        config = replace(load_config(ShapeRecipe(), name).model, classes=("",) * 40, parts=(50,))
        model = ShapeNetwork(config)
        points = torch.nn.functional.normalize(torch.randn(batch, config.points, 3), dim=-1)
        versions = {
            "plain": _jobs(plain_copy(model), PlainSearch(), points, False, False),
            "ours": _jobs(model, HostSearch(), points, False, False),
        }
        if compiled:
            versions["ours, compiled, bf16"] = _jobs(model, HostSearch(), points, True, True)
        # Versions take turns, so that a busy spell slows all alike. The first round warms up.
        rounds = [
            {version: [_seconds(job) for job in jobs] for version, jobs in versions.items()}
            for _ in range(repeats + 1)
        ][1:]
        for version in versions:
            times = zip(*(each[version] for each in rounds), strict=True)
            rows.append(
                [name, version, *(f"{statistics.median(t) / batch * 1e3:.1f}" for t in times)]
            )
    click.echo(markdown_table(["Recipe", "Version", "Search", "Inference", "Training step"], rows))


if __name__ == "__main__":
    main()
