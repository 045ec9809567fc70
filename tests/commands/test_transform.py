from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.io import read_points


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scan.csv").write_text("x,y,z,label\n1,2,3,door\n4,5,6.125,wall\n")
    Path("T.txt").write_text("0 -1 0 16000000\n1 0 0 -4500000\n0 0 1 436\n0 0 0 1\n")


def transform(*arguments):
    return CliRunner().invoke(main, ["transform", *arguments])


def test_it_moves_the_cloud_and_says_what_was_left_out():
    result = transform("scan.csv", "T.txt", "-o", "moved.ply")
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr == "moved.ply: the format cannot hold these fields: label\n"
    expected = [[15999998, -4499999, 439], [15999995, -4499996, 442.125]]
    np.testing.assert_array_equal(read_points("moved.ply"), expected)


def test_the_output_gets_the_targets_reference_system():
    target = laspy.create(point_format=6)
    target.header.add_crs(pyproj.CRS(3857))
    target.write("map.las")
    assert transform("scan.csv", "T.txt", "-o", "moved.laz", "--target", "map.las").exit_code == 0
    assert laspy.read("moved.laz").header.parse_crs().to_epsg() == 3857


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.ply T.txt -o moved.ply", "gone.ply: no such file"),
        ("scan.csv scan.csv -o moved.ply", "scan.csv: is not a 4x4 matrix"),
        ("scan.csv T.txt -o scan.csv", "would overwrite the input scan.csv"),
        ("scan.csv T.txt -o T.txt", "would overwrite the input T.txt"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = transform(*arguments.split())
    assert result.exit_code == 1 and message in result.stderr and result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
