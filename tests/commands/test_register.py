import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.geometry.transforms import transform_points
from regpipe.io import write_points

CLI = Path(__file__).parents[2] / "cli.py"


def register(*arguments):
    return CliRunner().invoke(main, ["register", *map(str, arguments)])


def without(modules, *arguments):
    """The command in a process of its own, where importing these modules fails."""
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); import regpipe.commands as c"
    command = [sys.executable, "-c", f"{code}; c.main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_summary_and_the_files(sample, tmp_path):
    cloud, matrix = tmp_path / "aligned.ply", tmp_path / "T.txt"
    outcome = register(*sample.files, "-o", cloud, "--transform", matrix)
    assert outcome.exit_code == 0
    lines = outcome.stdout.splitlines()
    assert lines[0] == "Transform that maps {} into the frame of {}:".format(*sample.files)
    labels = [line.split(":")[0] for line in lines[5:]]
    assert labels == ["Verdict", "Overlap", "Residual", "Uncertainty"]
    transform = np.loadtxt(matrix)
    np.testing.assert_allclose(np.loadtxt(lines[1:5]), transform, atol=1e-9)
    np.testing.assert_allclose(transform, sample.truth, atol=0.005)
    moved = transform_points(transform, sample.source)
    np.testing.assert_allclose(regpipe.read_points(cloud), moved, atol=1e-6)
    again = json.loads(register(*sample.files, "--init", matrix, "--json").stdout)
    np.testing.assert_allclose(again["transform"], transform, atol=0.002)


def test_json_is_the_same_in_another_process_and_needs_no_torch(sample, tmp_path):
    command = [sys.executable, CLI, "register", *sample.files, "--json"]
    script = subprocess.run(command, capture_output=True, check=True, cwd=tmp_path)
    lean = without(["torch", "lightning"], *command[2:])
    for printed in (script, lean):
        document = json.loads(printed.stdout)
        assert document["transform"] == regpipe.register(*sample.files).transform.tolist()
    keys = "transform verdict reason confidence overlap rmse inliers voxel_size seconds information"
    assert set(keys.split()) <= document.keys()


def test_an_untrusted_result_is_written_only_by_force(sample, tmp_path):
    write_points(tmp_path / "mm.ply", sample.source * 1000)
    arguments = tmp_path / "mm.ply", sample.files[1], "-o", tmp_path / "out.ply"
    outcome = register(*arguments, "--transform", tmp_path / "T.txt")
    assert (outcome.exit_code, "--force" in outcome.stderr) == (3, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mm.ply"]
    assert register(*arguments, "--force").exit_code == 3
    assert (tmp_path / "out.ply").exists()


def test_bad_input_is_one_line(sample, tmp_path):
    missing = register(tmp_path / "none.ply", sample.files[1])
    assert (missing.exit_code, missing.stdout) == (1, "")
    assert len(missing.stderr.splitlines()) == 1
    assert "none.ply" in missing.stderr
    for option in ("-o", "--transform"):
        assert "would overwrite" in register(*sample.files, option, sample.files[1]).stderr
    assert register(*sample.files, "--voxel-size", 0).exit_code == 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu(sample):
    outcome = register(*sample.files, "--device", "cuda")
    assert (outcome.exit_code, "--device cpu" in outcome.stderr) == (1, True)


def test_a_missing_extra_names_its_install_command():
    assert "pip install '.[train]'" in without(["onnxscript"], "train-descriptor").stderr


def test_missing_system_libraries_name_their_install_command(sample, tmp_path, monkeypatch):
    (tmp_path / "open3d.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    outcome = without([], "register", *sample.files)
    assert outcome.returncode == 1
    assert "libGL.so.1" in outcome.stderr
    assert "apt-get install" in outcome.stderr


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)])
def test_help_has_an_example_and_needs_no_numpy(command):
    assert "Example" in without(["numpy"], *command, "--help").stdout
