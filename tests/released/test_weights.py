"""Stored weights give what they gave, and stopped trainings resume."""

import csv

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import regpipe
from regpipe.shapes import Classifier, NormalEstimator, Segmenter

ROUNDING = 1e-4  # of unit vectors in float32, on another processor
# The epoch that is left may draw other batches, if the simulator changes. It moves a weight by
# about the sum of its learning rates, under 0.001; the epochs before it had 200 times as much.
LAST_EPOCH = 2e-3


def test_descriptor_weights_give_the_same_features(stored):
    """From the scan's file on, since how a patch is cut and scaled is part of the format."""
    pipeline = regpipe.Pipeline({"voxel_size": 0.06, "describe": {"weights": "descriptor"}})
    features = pipeline.describe(pipeline.prepare("scans/a.npy"), 48)
    with np.load("a.npz") as expected:
        for name in ("keypoints", "frames", "descriptors", "compasses"):
            np.testing.assert_allclose(getattr(features, name), expected[name], atol=ROUNDING)


def test_describe_writes_the_same_arrays(stored, run):
    run("describe scans/a.npy --weights descriptor --voxel-size 0.06 --keypoints 48 -o again")
    with np.load("a.npz") as before, np.load("again/a.npz") as now:
        for name in before:
            assert (now[name].dtype, now[name].shape) == (before[name].dtype, before[name].shape)
            if name != "pipeline_key":  # it covers the code
                np.testing.assert_allclose(now[name], before[name], atol=ROUNDING)


def test_shape_weights_give_the_same_outputs(stored):
    points = regpipe.read_points("shapes/tall/4.ply")
    shares = Classifier("classifier")("shapes/tall/4.ply", "y")
    parts = Segmenter("segmenter")(points, "y", "tall")
    normals = NormalEstimator("normals")(points, "y")
    with np.load("shape_outputs.npz") as expected:
        assert list(shares) == expected["classes"].tolist()
        np.testing.assert_allclose([*shares.values()], expected["probabilities"], atol=ROUNDING)
        np.testing.assert_array_equal(parts.labels, expected["labels"])
        np.testing.assert_allclose(normals, expected["normals"], atol=ROUNDING)


@pytest.mark.parametrize("task", ["descriptor", "classifier"])
def test_a_checkpoint_resumes_to_the_weights_of_the_unbroken_run(stored, run, task):
    weights = stored / task / f"{task}.safetensors"
    unbroken = load_file(weights.rename("unbroken.safetensors"))
    earlier = torch.load(f"{task}/last.ckpt", weights_only=True)["regpipe"]["history"]

    run(f"train-{task} --config {task}/config.yaml -o {task}")

    with (stored / task / "curves.csv").open() as file:
        *kept, last = csv.DictReader(file)
    seconds = [epoch["seconds"] for epoch in earlier]
    assert [float(row["seconds"]) for row in kept] == pytest.approx(seconds, rel=1e-3)
    assert float(last["epoch"]) == 8
    resumed = load_file(weights)
    for name in unbroken.keys() - {"onnx_graph"}:
        np.testing.assert_allclose(resumed[name], unbroken[name], atol=LAST_EPOCH, err_msg=name)
