import pytest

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
    monkeypatch.setattr(weights, "SIMULATED_WEIGHTS", weights.DEFAULT_WEIGHTS)
    (tmp_path / "simulated").mkdir()
    assert weights.weights_file("simulated") == weights.DEFAULT_WEIGHTS
    (tmp_path / "simulated/descriptor.safetensors").touch()
    assert weights.weights_file("simulated").parent.name == "simulated"
