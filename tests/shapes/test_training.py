import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from regpipe.models import export
from regpipe.models.weights import load_shape_weights
from regpipe.shapes.data.batches import ShapeBatches
from regpipe.shapes.runtime import onnx_predictor, torch_predictor

# Each process notes which batches it took, and what weights it ended with.
TRACED = """
import os, torch
from regpipe.commands import main
from regpipe.shapes.data.batches import ShapeBatches
from regpipe.models import export
from regpipe.training.fit import Task

taken, batch = [], ShapeBatches.__getitem__
ShapeBatches.__getitem__ = lambda self, index: taken.append(index) or batch(self, index)
Task.on_train_end = lambda self: torch.save(
    (os.getpid(), taken, [*self.parameters()]), f"rank{self.global_rank}.pt"
)
main()
"""


@pytest.fixture
def no_export(monkeypatch):
    """Exporting takes longer than these trainings, so score them through torch."""
    monkeypatch.setattr(export, "_onnx_graph", lambda *arguments: b"none")
    monkeypatch.setattr("regpipe.shapes.evaluation.predictor", torch_predictor)


@pytest.mark.parametrize(
    ("task", "figure", "low", "high"),
    [
        ("classifier", "mean_class_accuracy", 1, 1),
        ("segmenter", "class_miou", 0.8, 1),
        ("normals", "oriented_error", 0, 0.1),
    ],
)
def test_a_short_training_learns_and_runs_without_torch(trained, task, figure, low, high):
    figures = json.loads((trained(task) / "evaluation.json").read_text())
    assert low <= figures[figure] <= high
    assert (figures["best_test_epoch"] is None) == (task != "classifier")
    assert (trained(task) / "curves.png").exists()
    weights = load_shape_weights(trained(task))
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 64, 3)).astype(np.float32)
    expected = torch_predictor(weights, "cpu")(points)
    np.testing.assert_allclose(onnx_predictor(weights)(points), expected, atol=1e-3)


def test_evaluate_names_its_figures_and_writes_the_confusion(trained, toy_data, run, tmp_path):
    outcome = run(
        "evaluate", "--weights", trained("classifier"), "--data", toy_data, "-o", tmp_path
    )
    headline, best = outcome.stdout.splitlines()
    assert headline.startswith("Last epoch, on 6 test shapes: overall accuracy 100.00%")
    assert re.search(r"; [\d,]+ parameters, 0\.\d MFLOPs a shape$", headline)
    assert best.startswith("Best test epoch")
    with (tmp_path / "confusion.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [["'=flat", "3", "0"], ["tall", "0", "3"]]


def test_a_stopped_run_resumes_exactly(trained, training, run, tmp_path, monkeypatch, request):
    unbroken, batch = load_shape_weights(trained("classifier")), ShapeBatches.__getitem__
    request.getfixturevalue("no_export")
    with monkeypatch.context() as patch:
        patch.setattr(ShapeBatches, "__getitem__", lambda s, i: batch(s, i) if i < 45 else 1 / 0)
        assert run(*training("classifier"), "-o", tmp_path).exit_code != 0
    assert "Resuming" in run(*training("classifier"), "-o", tmp_path).stderr
    for name, values in load_shape_weights(tmp_path).tensors.items():
        np.testing.assert_allclose(values, unbroken.tensors[name], atol=1e-5)


def test_fine_tuning_keeps_all_but_the_last_layer(training, toy_data, run, tmp_path, no_export):
    shutil.copytree(toy_data, tmp_path / "data")
    options = "--data", tmp_path / "data", "--epochs", 1, "--steps-per-epoch", 1
    outcome = run("train-classifier", *options, "--weights", "default", "-o", tmp_path / "run")
    assert outcome.exit_code == 0, outcome.output
    tuned, shipped = load_shape_weights(tmp_path / "run"), load_shape_weights(None)
    assert tuned.config.classes == ("=flat", "tall")
    name = "backbone.embed_anchors.weight"
    assert 0 < np.abs(tuned.tensors[name] - shipped.tensors[name]).max() < 0.01


def test_mistakes_get_one_line(trained, training, run, tmp_path):
    out, classifier = ("-o", tmp_path / "run"), trained("classifier")
    for arguments, cause in {
        ("train-classifier", *out): "--data",
        ("train-normals", "--data", tmp_path, *out): "Expected ModelNet40 HDF5",
        ("train-normals", "--config", "classifier-point-tnt", *out): "for train-classifier",
        (
            *training("normals"),
            "--weights",
            classifier / "classifier.safetensors",
            *out,
        ): "not from",
        (*training("classifier"), "--model", "multi-scale", *out): "is for point-tnt",
        (*training("classifier"), "--only", "tall", *out): "two classes",
        (*training("classifier"), "--nodes", 2, *out): "MASTER_ADDR",
        (*training("segmenter"), "-o", classifier): "other settings",
    }.items():
        outcome = run(*arguments)
        assert (outcome.exit_code, outcome.stderr.count("\n")) == (1, 1), outcome.output
        assert cause in outcome.stderr
    assert not (tmp_path / "run").exists()


def test_two_processes_share_the_batches_and_agree(training, run, tmp_path):
    (tmp_path / "traced.py").write_text(TRACED)
    arguments = *training("classifier"), "--epochs", 2, "--steps-per-epoch", 6, "--threads", 1
    command = [sys.executable, "traced.py", *map(str, arguments), "--devices", "2", "-o", "run"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("epoch 2/2"), len(done.stdout.splitlines())) == (1, 1)
    pids, taken, parameters = zip(
        *(torch.load(tmp_path / f"rank{n}.pt") for n in (0, 1)), strict=True
    )
    assert pids[0] != pids[1]
    assert taken == (list(range(0, 12, 2)), list(range(1, 12, 2)))
    torch.testing.assert_close(*parameters, atol=0, rtol=0)
    assert load_shape_weights(tmp_path / "run").config.task == "classifier"
    assert "as many devices" in run(*arguments, "-o", tmp_path / "run").stderr
