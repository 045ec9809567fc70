import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from regpipe import ConfigError
from regpipe.config import PRESETS, load_config, updated
from regpipe.shapes.config import ShapeConfig
from regpipe.shapes.models.export import build_network
from regpipe.shapes.models.links import find_links
from regpipe.shapes.models.multi_scale import OffsetAttention
from regpipe.shapes.models.network import ShapeNetwork
from regpipe.shapes.models.search import HostSearch
from regpipe.shapes.recipe import ShapeRecipe

PLAIN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "plain_shapes.py"))
TASKS = {"classifier": (3, 2), "segmenter": (3, 64, 5), "normals": (3, 64, 3)}
SWITCHES = [
    ("point_tnt", {}),
    ("point_tnt", {"heads": 0}),
    ("point_tnt", {"local_heads": 0}),
    ("point_tnt", {"anchors": None, "local_blocks": 0}),
    ("point_tnt", {"local_heads": 3, "local_head_width": 8}),
    ("multi_scale", {"scales": [2, 4, 6], "edge_layers": 2}),
    ("multi_scale", {"samples": []}),
    ("multi_scale", {"heads": 1}),
    ("multi_scale", {"position": False}),
    ("multi_scale", {"softmax": "standard"}),
]


def network(tiny, task, **changes):
    torch.manual_seed(0)
    config = updated(ShapeConfig(task=task, classes=("a", "b"), parts=(2, 3)), tiny)
    return ShapeNetwork(updated(config, changes))


def outputs(model, points):
    return model(points, find_links(points, model.config, HostSearch()))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("section", "switch"), SWITCHES)
def test_every_variant_trains_and_equals_its_plain_version(tiny, task, section, switch):
    model = network(tiny, task, architecture=section.replace("_", "-"), **{section: switch})
    points = torch.rand(3, 64, 3) - 0.5
    found = outputs(model, points)
    assert found.shape == TASKS[task]
    found.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    links = find_links(points, model.config, PLAIN["PlainSearch"]())
    expected = PLAIN["plain_copy"](model).eval()(points, links)
    torch.testing.assert_close(outputs(model.eval(), points), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ["point-tnt", "multi-scale"])
def test_outputs_follow_their_points_whatever_the_order_or_batch(tiny, architecture):
    model = network(tiny, "normals", architecture=architecture, moments=[6], head={"moments": [5]})
    points = torch.rand(2, 64, 3) - 0.5
    order = [0, *(1 + torch.randperm(63)).tolist()]  # sampling starts at the first point
    expected = outputs(model.eval(), points)[1:, order]
    torch.testing.assert_close(outputs(model, points[1:, order]), expected, atol=1e-4, rtol=0)
    assert outputs(model, torch.zeros(1, 64, 3)).isfinite().all()


def test_two_way_weights_sum_to_one_and_differ_from_the_standard_ones():
    torch.manual_seed(0)
    query, key = torch.randn(2, 1, 1, 6, 4)
    two_way, standard = (
        OffsetAttention(4, 1, switch).attend(query, key, torch.eye(6)) for switch in (True, False)
    )
    torch.testing.assert_close(two_way.sum(-1), torch.ones(1, 1, 6))
    assert (two_way - standard).abs().max() > 0.05


def test_the_recipes_load_and_the_papers_has_its_size():
    sizes = {}
    for task in TASKS:
        for path in PRESETS.glob(f"{task}-*.yaml"):
            config = load_config(ShapeRecipe(), path.stem).model
            assert path.stem.startswith(f"{config.task}-{config.architecture}")
            model = build_network(replace(config, classes=("",) * 40, parts=(50,)))
            sizes[path.stem] = sum(parameter.numel() for parameter in model.parameters())
    assert len(sizes) == 17
    assert round(sizes["classifier-point-tnt-paper"] / 1e6, 1) == 3.9


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"points": 32}, "points must be at least"),
        ({"moments": 8}, "must be a list"),
        ({"multi_scale": {"heads": 5}}, "multiple of heads"),
        ({"multi_scale": {"samples": [32, 64]}}, "larger one first"),
        ({"point_tnt": {"local_blocks": 9}}, "local_blocks"),
    ],
)
def test_impossible_settings_are_named(changes, cause):
    with pytest.raises(ConfigError, match=cause):
        updated(ShapeConfig(), changes)
