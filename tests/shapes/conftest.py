"""Toy shapes with true parts and normals, and tiny networks trained on them."""

from functools import cache

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.io import Cloud, write_cloud

TINY = {
    "points": 64,
    "octaves": 1,
    "moments": [],
    "point_tnt": {"anchors": 12, "neighbours": 4, "blocks": 1, "anchor_width": 16, "heads": 1}
    | {"edge_width": 4, "feature_width": 16},
    "multi_scale": {"samples": [16, 8], "scales": [4], "widths": [8, 16], "encoders": 1},
    "head": {"widths": [32], "dropout": 0.1},
}


def _toy(kind, seed, count=128):
    """An ellipsoid that is tall or flat along y; its upper half is part 1."""
    rng = np.random.default_rng(seed)
    radii = np.array([1, 3 if kind == "tall" else 0.3, 1]) * rng.uniform(0.9, 1.1, 3)
    directions = rng.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    normals = directions / radii / np.linalg.norm(directions / radii, axis=1, keepdims=True)
    fields = dict(zip(("nx", "ny", "nz"), normals.T, strict=True))
    return Cloud(directions * radii, fields | {"label": (directions[:, 1] > 0).astype(np.uint8)})


def _box(rng, low, high, count):
    points = rng.random((count, 3))
    points[np.arange(count), rng.integers(3, size=count)] = rng.integers(2, size=count)
    return np.array(low) + points * (np.array(high) - low)


@pytest.fixture(scope="session")
def chair():
    """With z up."""
    rng = np.random.default_rng(0)
    legs = [_box(rng, (x, y, 0), (x + 4, y + 4, 45), 600) for x in (0, 41) for y in (0, 41)]
    seat, back = (
        _box(rng, (0, 0, 45), (45, 45, 49), 4000),
        _box(rng, (0, 41, 49), (45, 45, 95), 4000),
    )
    return np.vstack([*legs, seat, back])


@pytest.fixture(scope="session")
def toy():
    return _toy


@pytest.fixture(scope="session")
def tiny():
    return TINY


@pytest.fixture(scope="session")
def run():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    for kind in ("=flat", "tall"):
        (folder / kind).mkdir()
        for seed in range(15):
            write_cloud(folder / kind / f"{seed:02}.ply", _toy(kind, seed))
    return folder


@pytest.fixture(scope="session")
def training(tmp_path_factory, toy_data):
    """The arguments of a tiny training, without its output folder."""

    def arguments(task):
        architecture = "multi-scale" if task == "segmenter" else "point-tnt"
        recipe = {
            "model": TINY | {"architecture": architecture},
            "fit": {"epochs": 3, "steps_per_epoch": 30, "learning_rate": 0.02},
            "batch_size": 8,
            "oriented": True,
            "validation_share": 0 if task == "classifier" else 0.2,
        }
        path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
        path.write_text(yaml.safe_dump(recipe))
        return f"train-{task}", "--config", path, "--data", toy_data

    return arguments


@pytest.fixture(scope="session")
def trained(tmp_path_factory, training, run):
    @cache
    def folder(task):
        out = tmp_path_factory.mktemp(task)
        outcome = run(*training(task), "-o", out)
        assert outcome.exit_code == 0, outcome.output
        assert outcome.stdout.strip() == str(out / f"{task}.safetensors")
        return out

    return folder
