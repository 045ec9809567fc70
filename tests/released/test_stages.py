"""Stages that were written for 0.1.0 still plug in."""

import importlib
import inspect
from pathlib import Path
from typing import get_origin

import numpy as np
import pytest

import regpipe

# Each stage, and the method that its section of the config names by default.
STAGES = {
    "downsample": "voxels",
    "keypoints": "salient",
    "patches": "ball",
    "describe": "point-tnt",
    "match": "nearest",
    "estimate": "consistency",
    "refine": "icp",
    "verify": "calibrated",
}


@pytest.fixture
def custom(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("custom_stages")


@pytest.mark.parametrize("stage", STAGES)
def test_a_function_gets_the_documented_arguments_and_finds_the_pose(custom, sample, stage):
    function, calls = getattr(custom, stage), []

    def noting(*arguments):
        calls.append(arguments)
        return function(*arguments)

    result = regpipe.register(sample.source, sample.target, effort="low", **{stage: noting})

    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)
    assert calls
    *parameters, _ = inspect.signature(function).parameters.values()
    for *arguments, config in calls:
        assert config.method == STAGES[stage]
        for argument, parameter in zip(arguments, parameters, strict=True):
            assert isinstance(argument, get_origin(parameter.annotation) or parameter.annotation)


def test_a_config_names_all_eight_by_their_module(custom, sample):
    config = {stage: {"method": f"custom_stages:{stage}"} for stage in STAGES}
    result = regpipe.Pipeline(config).register(sample.source, sample.target)
    assert result.verdict == regpipe.Verdict.ALIGNED
    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)


def test_a_custom_verifier_decides_the_verdict(custom, sample):
    def doubting(source, target, matches, poses, config):
        return [custom.Candidate(pose, -20.0, 0.5, 0.0, 1.0, 0) for pose in poses]

    result = regpipe.register(sample.source, sample.target, effort="low", verify=doubting)
    assert result.verdict == regpipe.Verdict.FAILED
