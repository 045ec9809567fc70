import json
import shutil

import numpy as np
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.evaluation.metrics import inlier_ratios, mutual_matches


def describe(*arguments):
    return CliRunner().invoke(main, ["describe", *map(str, arguments)])


def test_the_files_match_under_the_true_pose(sample, tmp_path):
    files = []
    for name, file in zip("ab", sample.files, strict=True):
        (tmp_path / name).mkdir()
        files.append(shutil.copy(file, tmp_path / name / "scan.ply"))
    result = describe(*files, "-o", tmp_path / "out", "--keypoints", 800, "--json")
    outputs = [entry["output"] for entry in json.loads(result.stdout)]
    assert outputs == [str(tmp_path / "out" / name / "scan.npz") for name in "ab"]
    a, b = (dict(np.load(path)) for path in outputs)
    assert (a["format_version"], a["voxel_size"], a["keypoints"].shape) == (
        1,
        b["voxel_size"],
        (800, 3),
    )
    i, j = mutual_matches(a["descriptors"], b["descriptors"])
    assert inlier_ratios(a["keypoints"][i], b["keypoints"][j], sample.truth, np.array([0.15])) > 0.1


def test_nothing_is_written_for_a_bad_file_or_a_clash_of_names(sample, tmp_path):
    scan = shutil.copy(sample.files[0], tmp_path / "scan.ply")
    for other, cause in {"absent.ply": "no such file", "scan.xyz": "both be written"}.items():
        result = describe(scan, tmp_path / other, "-o", tmp_path / "out")
        assert result.exit_code == 1
        assert cause in result.stderr
    assert not (tmp_path / "out").exists()
