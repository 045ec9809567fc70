import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from regpipe.config import load_config
from regpipe.io import read_cloud, write_cloud, write_points
from regpipe.models.weights import load_shape_weights, weights_file
from regpipe.shapes import Classifier
from regpipe.shapes.training import ShapeRecipe

SHIPPED_RECIPE = "classifier-point-tnt-finish"
Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


@pytest.fixture
def survey(toy, tmp_path):
    """A large toy in millimetres at map coordinates, with z up and a row without coordinates."""
    cloud = toy("tall", 99, 20_000)
    cloud.points = cloud.points @ Z_UP * 1000 + [4e5, 5e6, 0]
    cloud.points[7] = np.nan
    cloud.fields["intensity"] = np.arange(20_000, dtype=np.int32)
    write_cloud(tmp_path / "survey.ply", cloud)
    return tmp_path / "survey.ply", cloud


def test_the_shipped_classifier_needs_no_torch(chair, tmp_path):
    write_points(tmp_path / "chair.ply", chair * 10 + 1e5)
    code = "import sys; sys.modules['torch'] = None; from regpipe.commands import main; main()"
    command = [sys.executable, "-c", code, "classify", "chair.ply", "--up", "z", "--json"]
    (result,) = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert (result["file"], result["label"]) == ("chair.ply", "chair")
    assert 0.5 < result["probability"] <= 1


def test_inference_imports_no_training_code():
    code = (
        "import sys, numpy; from regpipe.shapes import Classifier; "
        "Classifier()(numpy.random.default_rng(0).normal(size=(2000, 3))); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "regpipe.shapes.inference" in loaded
    assert not loaded & {"torch", "lightning", "regpipe.training", "regpipe.shapes.training"}


def test_the_shipped_classifier_is_small_and_from_its_recipe():
    weights, recipe = load_shape_weights(None), load_config(ShapeRecipe(), SHIPPED_RECIPE)
    assert weights_file(None, "classifier").stat().st_size < 5e6
    assert len(weights.config.classes) == 40
    assert weights.config.point_tnt == recipe.model.point_tnt
    assert len(weights.training["history"]) == recipe.fit.epochs
    assert b"site-packages" not in weights.graph


def test_few_points_and_strays_do_not_change_the_class(chair):
    classifier = Classifier()
    for points in (chair[::15], np.vstack([chair, [[1e4, 0, 0]]])):
        shares = classifier(points, up="z")
        assert next(iter(shares)) == "chair"
        assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("degrees", [0, 35, 90, 180, 250])
def test_the_heading_does_not_change_the_class(chair, degrees):
    shares = Classifier()(Rotation.from_euler("z", degrees, degrees=True).apply(chair), up="z")
    assert shares["chair"] > 0.5


def test_classify_keeps_the_order_and_heeds_up(trained, survey, toy_data, run):
    files, options = (survey[0], toy_data / "=flat/00.ply"), ("--weights", trained("classifier"))
    upright = json.loads(run("classify", *files, *options, "--json").stdout)
    assert [result["file"] for result in upright] == list(map(str, files))
    assert [result["label"] for result in upright] == ["=flat", "=flat"]
    assert run("classify", files[0], *options, "--up", "z").stdout.startswith(f"{files[0]}: tall")


def test_segment_labels_every_point(trained, survey, run, tmp_path):
    options = "--weights", trained("segmenter"), "--up", "z", "-o", tmp_path / "out", "--json"
    (result,) = json.loads(run("segment", survey[0], *options).stdout)
    assert result["category"] == "tall"
    written, cloud = read_cloud(result["output"]), survey[1]
    np.testing.assert_array_equal(written.points, cloud.points)
    np.testing.assert_array_equal(written.fields["intensity"], cloud.fields["intensity"])
    assert written.fields["label"][7] == -1
    assert (written.fields["label"] == cloud.fields["label"]).mean() > 0.9


def test_normals_are_in_the_files_frame(trained, survey, run, tmp_path):
    options = "--weights", trained("normals"), "--up", "z", "-o", tmp_path / "out.pcd"
    assert run("normals", survey[0], *options).exit_code == 0
    found = np.column_stack(
        [v for name, v in read_cloud(tmp_path / "out.pcd").fields.items() if name[0] == "n"]
    )
    true = np.column_stack([survey[1].fields[name] for name in ("nx", "ny", "nz")]) @ Z_UP
    assert np.flatnonzero(np.isnan(found[:, 0])).tolist() == [7]
    assert np.nanmean((found * true).sum(1)) > 0.9


def test_mistakes_get_one_line_and_inputs_survive(trained, survey, run, tmp_path):
    path, before = survey[0], survey[0].read_bytes()
    write_points(tmp_path / "few.ply", np.eye(3))
    write_points(tmp_path / "dot.ply", np.ones((50, 3)))
    segment = "segment", "--weights", trained("segmenter"), "-o"
    for arguments, cause in {
        (*segment, tmp_path, path): "overwrite the input",
        (*segment, tmp_path / "one.ply", path, tmp_path / "few.ply"): "give a folder",
        (*segment, tmp_path / "one.ply", path, "--category", "tal"): "did you mean 'tall'",
        (*segment, tmp_path / "one.ply", tmp_path / "few.ply"): "3 usable points",
        (*segment, tmp_path / "one.ply", tmp_path / "dot.ply"): "equal",
        ("segment", path, "--weights", "default"): "run regpipe train-segmenter",
        ("normals", tmp_path / "dot.ply", "-o", tmp_path / "one.ply"): "equal",
        ("classify", tmp_path / "none.ply"): "no such file",
        ("classify", path, "--weights", weights_file(None)): "from train-descriptor",
    }.items():
        outcome = run(*arguments)
        assert (outcome.exit_code, outcome.stderr.count("\n")) == (1, 1), outcome.output
        assert cause in outcome.stderr
    assert path.read_bytes() == before
