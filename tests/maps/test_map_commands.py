import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.geometry.transforms import transform_points
from regpipe.io import write_points
from regpipe.pipeline import graph


@pytest.fixture
def run(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.ply", "b.ply"):
        shutil.copy(sample.files[0], name)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)))


def test_tiles_in_a_folder_make_one_map(sample, run):
    Path("tiles").mkdir()
    is_left = sample.target[:, 0] < np.median(sample.target[:, 0])
    for name, rows in ("left.laz", is_left), ("right.ply", ~is_left):
        write_points(f"tiles/{name}", sample.target[rows])
    indexed = run("index", "tiles", "-o", "site.map")
    assert indexed.exit_code == 0, indexed.output
    assert f"{len(sample.target):,} points" in indexed.stdout
    found = run("register", "a.ply", "site.map", "--json", "--report", "r.html")
    assert found.exit_code == 0, found.output
    np.testing.assert_allclose(json.loads(found.stdout)["transform"], sample.truth, atol=0.02)
    assert Path("r.html").stat().st_size


def test_several_sources_read_the_target_once_and_outlive_a_bad_one(sample, run, monkeypatch):
    read, load = [], graph.load_contents
    monkeypatch.setattr(graph, "load_contents", lambda *a: read.append(a[0]) or load(*a))
    sources, folders = ["a.ply", "missing.ply", "b.ply"], ["-o", "out", "--transform", "out"]
    outcome = run("register", *sources, sample.files[1], *folders, "--json")
    entries = json.loads(outcome.stdout)
    assert outcome.exit_code == 1 and read.count(sample.files[1]) == 1
    assert [entry["source"] for entry in entries] == sources
    assert [entry.get("verdict") for entry in entries] == ["aligned", None, "aligned"]
    assert "no such file" in entries[1]["error"]
    moved = transform_points(np.loadtxt("out/b.ply.txt"), sample.source)
    np.testing.assert_allclose(regpipe.read_points("out/b.ply"), moved, atol=1e-3)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["a.ply", "b.ply", "site.map", "-o", "moved.ply"], 2, "must be a folder"),
        (["a.ply", "b.ply", "site.map", "-o", "."], 1, "would overwrite the input"),
        (["a.ply", "a.ply", "site.map"], 2, "given twice"),
        (["a.ply", "b.ply", "site.map"], 1, "site.map: no such file"),
        (["a.ply", "site.map", "--distances"], 2, "thinned"),
    ],
)
def test_bad_requests_are_refused_before_any_work(run, words, status, cause):
    outcome = run("register", *words)
    assert outcome.exit_code == status and outcome.stderr.count(cause) == 1
