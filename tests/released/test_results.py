"""A stored benchmark run can be shown, scored again and run again, and its config read back."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import regpipe


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def flat(config, prefix=""):
    if not isinstance(config, dict):
        return {prefix: config}
    return {k: v for key in config for k, v in flat(config[key], f"{prefix}.{key}").items()}


def test_results_are_shown_again(stored, run):
    assert json.loads(run("benchmark results --show --json").stdout) == summary("results")
    shown = run("benchmark results --show").stdout
    assert shown == Path("results/tables.md").read_text("utf-8")


def test_stored_poses_get_the_same_score(stored, run):
    run("benchmark scans/room.csv --poses results -o scored")
    before, now = summary("results"), summary("scored")
    assert now["registration_recall"] == before["registration_recall"] == 1
    for figure in ("rotation_error", "translation_error"):
        assert now[figure] == pytest.approx(before[figure], abs=1e-4)


def test_a_run_goes_on_in_its_folder_from_its_config(stored, run):
    config, before = Path("results/config.yaml"), summary("results")
    settings = flat(yaml.safe_load(config.read_text()))
    run(f"benchmark scans/room.csv --config {config} --keypoints 200 --workers 1 -o results")
    now = summary("results")
    assert now["registration_recall"] == 1
    assert now.keys() >= before.keys()
    assert flat(yaml.safe_load(config.read_text())).items() >= settings.items()


def test_a_stored_config_registers(stored, sample):
    result = regpipe.register(*sample.files, config="results/config.yaml")
    assert result.verdict == regpipe.Verdict.ALIGNED
    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)
