"""The shipped weights on scans."""

import json

import numpy as np
import pytest
from scipy.spatial import KDTree

from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.io import Cloud, read_cloud, write_cloud, write_points
from regpipe.models.weights import load_shape_weights
from regpipe.shapes import Classifier, NormalEstimator
from regpipe.shapes.data.scanning import scanned
from regpipe.shapes.data.simulated import simulated_scan
from regpipe.shapes.floor import without_floor

NORMALS = "nx", "ny", "nz"


def rms_angle(found, true):
    return np.sqrt(np.mean(np.arccos(np.abs((found * true).sum(1)).clip(0, 1)) ** 2))


def pca(points, at, count):
    patches = points[KDTree(points).query(at, count)[1]]
    patches -= patches.mean(1, keepdims=True)
    return np.linalg.eigh(patches.mT @ patches)[1][..., 0]


@pytest.fixture(scope="module")
def cube():
    """Noisy points, and their true normals."""
    rng = np.random.default_rng(0)
    normals = np.vstack([np.eye(3), -np.eye(3)])[rng.integers(6, size=3000)]
    points = np.where(normals == 0, rng.uniform(-1, 1, normals.shape), normals)
    return rng.normal(points, 0.015), normals


def test_normals_beat_pca_at_sharp_edges(cube):
    points, true = cube
    best = min(rms_angle(pca(points, points, k), true) for k in (6, 8, 12, 16, 24, 32, 64))
    found = NormalEstimator()(points * 1000 + [4e5, 5e6, 0])
    assert rms_angle(found, true) < 0.85 * best
    assert len(np.unique(found, axis=0)) == len(points)


def test_normals_of_planes_lines_and_copies():
    estimator, rng = NormalEstimator(), np.random.default_rng(0)
    for count in (12, 300):
        plane = np.tile(rng.random((count, 3)) * [1, 0, 1], (3, 1))
        assert rms_angle(estimator(plane), [0, 1, 0]) < np.radians(3)
    line = np.linspace(0, 1, 50)[:, None] * [1, 0, 0]
    np.testing.assert_allclose(np.linalg.norm(estimator(line), axis=1), 1, atol=1e-4)


def test_the_command_keeps_a_files_signs(cube, run, tmp_path):
    points, true = cube[0][:600].copy(), cube[1][:600]
    points[7] = np.nan
    write_cloud(tmp_path / "cube.ply", Cloud(points, dict(zip(NORMALS, true.T, strict=True))))
    assert run("normals", tmp_path / "cube.ply", "-o", tmp_path / "out.ply").exit_code == 0
    found = np.column_stack([read_cloud(tmp_path / "out.ply").fields[name] for name in NORMALS])
    assert np.flatnonzero(~((found * true).sum(1) >= 0)).tolist() == [7]


@pytest.mark.parametrize("kind", ["part", "room", "object"])
def test_simulated_normals_are_the_surfaces(kind):
    scan = simulated_scan(HELD_OUT_SEED, 100, kind, noise=0.0)
    cosines = (pca(scan.points, scan.points[scan.probes], 8) * scan.normals).sum(1)
    assert np.median(np.abs(cosines)) > 0.99


def test_the_patch_network_trains_without_data(run, tmp_path, monkeypatch):
    monkeypatch.setattr("regpipe.models.export._onnx_graph", lambda *arguments: b"none")
    recipe = "{model: {architecture: patch, patch: {neighbours: 12, width: 8}}, simulated_scans: 1}"
    (tmp_path / "tiny.yaml").write_text(recipe)
    options = "--config", tmp_path / "tiny.yaml", "--epochs", 2, "--steps-per-epoch", 15
    outcome = run("train-normals", *options, "-o", tmp_path / "run")
    assert outcome.exit_code == 0, outcome.output
    first, last = load_shape_weights(tmp_path / "run").training["history"]
    assert last["val_loss"] < first["val_loss"]


def test_a_partial_chair_on_a_floor_is_a_chair(chair):
    rng, upright = np.random.default_rng(0), chair[:, [0, 2, 1]]
    seen = scanned(rng.permutation(upright)[:1024], rng)
    floor = rng.uniform(-3, 3, (9000, 3)) * [1, 0.003, 1] + [0, seen[:, 1].min(), 0]
    assert Classifier().name(np.vstack([seen, floor])).label == "chair"
    assert without_floor(upright).all()


def test_a_shapes_own_base_is_no_floor():
    sheet = np.random.default_rng(0).random((1000, 3)) * [1, 0, 1]
    assert without_floor(np.vstack([sheet, sheet[:, [0, 2, 1]]])).all()


def test_a_room_is_none_of_the_classes(sample, chair, run, tmp_path):
    write_points(tmp_path / "chair.ply", chair)
    files = sample.files[0], tmp_path / "chair.ply"
    results = json.loads(run("classify", *files, "--up", "z", "--json").stdout)
    assert [(each["label"], each["known"]) for each in results] == [
        ("unknown", False),
        ("chair", True),
    ]
