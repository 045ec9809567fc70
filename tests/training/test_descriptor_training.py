import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.commands.train import TUNING_RATE
from regpipe.config import load_config
from regpipe.datasets.patch_pairs import PatchPairs, SamplingConfig
from regpipe.datasets.scenes import Pair, Scene
from regpipe.datasets.simulated import simulated_scene
from regpipe.geometry.patches import PatchConfig
from regpipe.geometry.transforms import rigid
from regpipe.io import write_points
from regpipe.models.weights import load_weights, save_weights
from regpipe.training import calibration, descriptor

SMALL = {
    "model": {"backbone": {"blocks": 1, "anchor_width": 32, "heads": 2, "feature_width": 32}},
    "sampling": {"pairs": 2, "matches": 24, "simulated_scenes": 6},
    "fit": {"epochs": 3, "steps_per_epoch": 30},
    "validation_pairs": 6,
}


def train(folder, *arguments):
    recipe = folder.parent / "small.yaml"
    recipe.write_text(yaml.safe_dump(SMALL))
    command = ["train-descriptor", "--config", recipe, "-o", folder, *arguments]
    return CliRunner().invoke(main, list(map(str, command)))


def curves(folder):
    with (folder / "curves.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


@pytest.fixture(scope="module", autouse=True)
def simulate_each_scene_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regpipe.datasets.patch_pairs.simulated_scene", cache(simulated_scene))
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "run"
    outcome = train(folder)
    assert outcome.exit_code == 0, outcome.output
    assert "epoch 3/3" in outcome.stderr
    return folder


def test_a_short_training_learns_and_registers(trained, sample):
    first, _, last = curves(trained)
    assert last["train_loss"] < 0.95 * first["train_loss"]
    assert last["val_loss"] < first["val_loss"]
    assert last["val_matched"] > 0.1  # chance is 1 in 128
    assert (trained / "curves.png").stat().st_size > 1000
    saved = load_config(descriptor.DescriptorRecipe(), trained / "config.yaml")
    assert saved == load_config(descriptor.DescriptorRecipe(), SMALL)
    result = regpipe.register(*sample.files, weights=trained)
    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)


def test_a_stopped_run_resumes_to_the_same_weights(trained, tmp_path, monkeypatch, no_export):
    batch = PatchPairs.__getitem__

    def dying(self, index):
        if index == 45:
            raise MemoryError
        return batch(self, index)

    with monkeypatch.context() as patch:
        patch.setattr(PatchPairs, "__getitem__", dying)
        assert train(tmp_path / "run").exit_code != 0
    assert len(curves(tmp_path / "run")) == 1
    assert load_weights(tmp_path / "run").training["last_epoch"]["epoch"] == 1
    assert "Resuming" in train(tmp_path / "run").stderr
    assert [row["epoch"] for row in curves(tmp_path / "run")] == [1, 2, 3]
    resumed, unbroken = load_weights(tmp_path / "run"), load_weights(trained)
    for name, values in unbroken.tensors.items():
        np.testing.assert_allclose(resumed.tensors[name], values, atol=1e-5)


def test_other_settings_do_not_overwrite_a_run(trained):
    before = (trained / "descriptor.safetensors").read_bytes()
    outcome = train(trained, "--seed", 5)
    assert (outcome.exit_code, "other settings" in outcome.stderr) == (1, True)
    assert (trained / "descriptor.safetensors").read_bytes() == before


def test_more_epochs_extend_a_run_which_ends_calibrated(trained, tmp_path, monkeypatch, no_export):
    def calibrate(file, data, rounds, *_, **options):
        save_weights(file, replace(load_weights(file), calibration={"join": rounds}))

    monkeypatch.setattr(calibration, "calibrate", calibrate)
    monkeypatch.setattr(calibration, "_TRIAL_STEPS", 100)
    folder = shutil.copytree(trained, tmp_path / "run")
    assert "other settings" in train(folder, "--epochs", 2).stderr
    assert "not calibrated" in train(folder, "--epochs", 4, "--calibration-rounds", 0).stderr
    assert curves(folder)[:3] == curves(trained)
    assert load_weights(folder).training["last_epoch"]["epoch"] == 4
    assert train(folder, "--epochs", 4).exit_code == 0
    assert train(folder, "--epochs", 4, "--calibration-rounds", 0).exit_code == 0
    assert load_weights(folder).calibration == {"join": 15}


def test_fine_tuning_on_a_folder_holds_a_room_out(tmp_path, no_export):
    for seed in (0, 1, 3):
        scene, room = simulated_scene(seed), tmp_path / "rooms" / f"room{seed}"
        room.mkdir(parents=True)
        for number in (0, 1):
            write_points(room / f"cloud_bin_{number}.ply", scene.load(number))
        log = room.with_name(f"{room.name}-evaluation") / "gt.log"
        log.parent.mkdir()
        np.savetxt(log, scene.pairs[0].transform, header="0 1 2", comments="")
    options = "--data", tmp_path / "rooms", "--weights", "default", "--steps-per-epoch", 1
    outcome = train(tmp_path / "run", *options, "--epochs", 1)
    assert outcome.exit_code == 0, outcome.output
    assert "starting weights: val_matched" in outcome.stderr
    assert "Fine-tuning " in outcome.stderr
    tuned = load_weights(tmp_path / "run")
    assert tuned.training["recipe"]["fit"]["learning_rate"] == TUNING_RATE
    assert tuned.config == load_weights().config
    assert (tuned.training["scenes"], tuned.training["held_out"]) == (["room0", "room3"], ["room1"])
    assert tuned.training["last_epoch"]["val_matched"] > 0.3


def test_wrong_poses_are_reported():
    far = rigid(np.eye(3), np.full(3, 100.0))
    scene = Scene("room", simulated_scene(0).load, [Pair(1, 0, far)])
    with pytest.raises(regpipe.InputError, match="do not overlap"):
        PatchPairs([scene], SamplingConfig(pairs=1, simulated_share=0), PatchConfig(), 0)[0]


def test_training_imports_without_open3d():
    code = "import sys; sys.modules['open3d'] = None; import regpipe.training.descriptor"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
