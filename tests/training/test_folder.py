import numpy as np
import pytest

import regpipe
from regpipe import OutputError
from regpipe.config import load_config
from regpipe.models import weights
from regpipe.training.descriptor import DescriptorRecipe
from regpipe.training.folder import claim_folder


def test_a_start_that_left_no_results_gives_way(tmp_path):
    claim_folder(tmp_path, DescriptorRecipe(seed=1))
    claim_folder(tmp_path, DescriptorRecipe(seed=2))
    assert load_config(DescriptorRecipe(), tmp_path / "config.yaml").seed == 2


@pytest.mark.parametrize("text", ["seed: 1  # mine\n", "robot: {wheels: 4}\n"])
def test_a_users_config_is_not_overwritten(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(OutputError, match="overwritten"):
        claim_folder(tmp_path, DescriptorRecipe())
    assert (tmp_path / "config.yaml").read_text() == text


def test_simulated_names_the_shipped_weights_unless_a_run_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "simulated").mkdir()
    assert weights.weights_file("simulated") == weights.SIMULATED_WEIGHTS
    (tmp_path / "simulated/descriptor.safetensors").touch()
    assert weights.weights_file("simulated").parent.name == "simulated"


def test_the_simulated_weights_have_their_own_verdict_and_align_the_sample(sample):
    own, default = map(weights.load_weights, (weights.SIMULATED_WEIGHTS, weights.DEFAULT_WEIGHTS))
    assert own.calibration.keys() == default.calibration.keys()
    assert own.calibration != default.calibration
    result = regpipe.register(sample.source, sample.target, weights="simulated")
    assert result.verdict == "aligned"
    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)
