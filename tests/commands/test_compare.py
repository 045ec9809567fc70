"""`compare`, and `register`'s --distances and --use."""

import json

import laspy
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import regpipe
from regpipe.commands import main
from regpipe.io import Cloud, read_cloud, write_cloud, write_points
from regpipe.io.cloud import Lists
from regpipe.io.selection import select
from regpipe.io.stream import CHUNK


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture
def heights(tmp_path, monkeypatch):
    """Of scan.ply over plate.ply: a tenth is a dent, and the last 100 points lie beside it."""
    monkeypatch.chdir(tmp_path)
    rng, count = np.random.default_rng(0), CHUNK + 4564
    corners = np.array([[0.0, 0, 0], [10, 0, 0], [10, 10, 0], [0, 10, 0]])
    write_cloud("plate.ply", Cloud(corners, faces=Lists.from_rows(np.array([[0, 1, 2, 3]]))))
    points = np.c_[rng.uniform(0, 10, (count, 2)), rng.uniform(-0.01, 0.01, count)]
    points[:7000, 2], points[-100:, 0] = -0.5, 11
    write_cloud("scan.ply", Cloud(points, {"distance": np.arange(count, dtype="f4")}))
    return np.where(points[:, 0] < 11, points[:, 2], np.nan)


@pytest.mark.parametrize("name", ["out.ply", "out.las"])
def test_the_output_has_every_point_with_its_distance(heights, name):
    np.savetxt("T.txt", np.eye(4) + np.eye(4, k=1) * [0, 0, 0, 0.125])
    outcome = run("compare", "scan.ply", "plate.ply", "--transform", "T.txt", "-o", name, "--json")
    assert outcome.exit_code == 0
    fields, values = read_cloud(name).fields, json.loads(outcome.stdout)
    np.testing.assert_allclose(fields["distance"], heights + 0.125, atol=1e-6)
    np.testing.assert_array_equal(fields["distance_1"], np.arange(len(heights)))
    assert "kept as distance_1" in outcome.stderr
    assert values["mean"] == pytest.approx(np.nanmean(heights) + 0.125)
    assert (values["within_tolerance"], values["passed"]) == (None, None)


@pytest.mark.parametrize("own", ["depth", "distance", "Distance"])
def test_a_las_keeps_its_format_and_gains_the_field(heights, own):
    las = laspy.create(point_format=1, file_version="1.2")
    las.add_extra_dim(laspy.ExtraBytesParams(own, "i2", scales=[0.5], offsets=[0]))
    las.x, las.y, las.z = [1.0, 2, 11], [1.0, 5, 1], [0.25, -0.07, 0]
    las[own], las.classification = np.array([0.5, 1, 1.5]), [2, 5, 6]
    las.write("a.las")
    assert run("compare", "a.las", "plate.ply", "-o", "b.laz").exit_code == 0
    out = laspy.read("b.laz")
    assert (out.point_format.id, list(out.classification)) == (1, [2, 5, 6])
    np.testing.assert_allclose(out["distance"], [0.25, -0.07, np.nan], atol=1e-6)
    assert list(out[own if own == "depth" else f"{own}_1"]) == [0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ([0.02], 3, "Failed: 90% of the compared points are within 0.02, and a pass needs 95%."),
        ([0.02, "--min-share", 0.9], 0, "Passed: 90%"),
        ([0.6], 0, "Passed: 100%"),
        (["nan"], 1, "tolerance must be"),
        ([1, "--min-share", 95], 1, "at most 1"),
        ([0.02, "--max-distance", 0.01], 1, "no point could fail"),
    ],
)
def test_the_pass_rule(heights, options, status, words):
    outcome = run("compare", "scan.ply", "plate.ply", "--tolerance", *options)
    assert outcome.exit_code == status
    assert words in outcome.output


def test_no_overlap_is_no_success(heights):
    write_points("far.ply", np.random.default_rng(0).random((50, 3)) + 100)
    outcome = run("compare", "far.ply", "plate.ply", "--json", "--report", "r.png")
    assert outcome.exit_code == 3
    assert json.loads(outcome.stdout)["rms"] is None
    assert Image.open("r.png").format == "PNG"


def test_no_file_is_lost(heights):
    write_points("other.ply", np.eye(3))
    for name in ("plate.ply", "other.ply"):
        assert run("compare", "scan.ply", "plate.ply", "-o", name).exit_code == 1
    assert len(read_cloud("other.ply").points) == 3


def test_the_page_keeps_names_as_text_and_states_the_unit(heights, tmp_path):
    write_points("ground.e57", read_cloud("scan.ply").points[7000:12_000])
    name = (tmp_path / "scan.ply").rename("<b>{{7*7}}.ply")
    outcome = run("compare", name, "ground.e57", "--tolerance", 0.05, "--report", "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt;{{7*7}}.ply" in page
    assert "within 0.05 metre" in page
    assert outcome.stdout.splitlines()[-1] in page


def test_register_fits_the_picked_points_and_measures_all(sample, tmp_path):
    source, out = tmp_path / "a.las", tmp_path / "out.ply"
    classes = np.repeat(np.uint8([2, 5, 5]), len(sample.source))
    points = np.concatenate([sample.source, sample.source + 9, sample.source + 9.001])
    write_cloud(source, Cloud(points, {"classification": classes}))
    options = "--use", "class=2", "--distances", "-o", out, "--json"
    outcome = run("register", source, sample.files[1], *options)
    values, distances = json.loads(outcome.stdout), read_cloud(out).fields["distance"]
    np.testing.assert_allclose(values["transform"], sample.truth, atol=0.01)
    assert "scan_b.ply: has no class" in outcome.stderr
    assert np.isnan(distances[classes == 5]).all()
    assert values["distances"]["median"] == pytest.approx(np.nanmedian(distances))
    assert values["distances"]["median"] < 2 * values["rmse"]


@pytest.fixture
def labelled():
    rows = np.arange(100)
    fields = {"line": rows // 20, "mask": rows % 2 == 0, "kind": np.where(rows < 30, "rock", "ice")}
    return Cloud(np.c_[rows, rows**2 % 7, rows % 3].astype(float), fields)


@pytest.mark.parametrize(
    ("use", "rows"),
    [
        ("line=0,4", [*range(20), *range(80, 100)]),
        ("Line=3..", range(60, 100)),
        (["line=1..2", "mask=1"], range(20, 60, 2)),
        ({"mask": True, "line": [0, 1]}, range(0, 40, 2)),
        ("kind=rock", range(30)),
    ],
)
def test_what_use_picks(labelled, use, rows):
    scans, notes = select(labelled, labelled, use)
    assert [scan.points[:, 0].tolist() for scan in scans] == [list(rows)] * 2
    assert not notes


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("line", "give FIELD=VALUES"),
        ("line=two", "'two' is no number"),
        ("colour=1", "neither scan .*source has line, mask, kind; target has none"),
        ("line=9", "leaves 0 points.* line 0, 1, 2, 3, 4"),
    ],
)
def test_a_use_that_cannot_work_is_refused(labelled, use, words):
    with pytest.raises(regpipe.RegpipeError, match=words):
        regpipe.register(labelled, labelled.points, use=use)
