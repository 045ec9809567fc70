import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from regpipe.alignment.inputs import find_scans
from regpipe.commands import main
from regpipe.io import ledger, read_points, write_points


@pytest.fixture(autouse=True)
def site(sample, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path / "site")
    for name, file in zip("abc", [*sample.files, sample.files[0]], strict=True):
        shutil.copy(file, f"{name}.ply")
    np.savetxt("T.txt", np.eye(4))
    Path("survey.log").write_text("0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def run(line):
        words = line.split() + ["--cache", str(cache)] * line.startswith("align")
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return run


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("align -o a.ply b.ply c.ply", "a.ply"),
        ("align a.ply b.ply -o survey.ply", "survey.log"),
        ("register a.ply b.ply --transform c.ply", "c.ply"),
        ("register a.ply b.ply -o c.ply", "c.ply"),
        ("transform a.ply T.txt -o c.ply", "c.ply"),
    ],
)
def test_a_file_that_is_not_an_earlier_output_stays(run, line, kept):
    before = contents()
    result = run(line)
    assert result.exit_code == 1 and result.stderr.startswith(f"Error: {kept}: exists")
    assert "--overwrite" in result.stderr and contents() == before


def test_a_command_replaces_its_own_output_until_someone_changes_it(run, monkeypatch):
    again = "transform a.ply T.txt -o out.xyz"
    Path("out.xyz").touch()
    assert [run(again).exit_code for _ in range(2)] == [0, 0]
    monkeypatch.chdir(shutil.copytree(Path.cwd(), "../copy"))
    assert run(again).exit_code == 0
    assert run("transform b.ply T.txt -o out.xyz").exit_code == 1
    assert run("register a.ply b.ply -o out.xyz").exit_code == 1
    Path("out.xyz").write_text(Path("out.xyz").read_text().replace("1", "2", 1))
    assert run(again).exit_code == 1
    assert run(f"{again} --overwrite").exit_code == 0
    assert run("transform a.ply T.txt -o a.ply --overwrite").exit_code == 1


def test_a_damaged_ledger_costs_only_its_damaged_lines(run):
    assert run("transform a.ply T.txt -o out.xyz").exit_code == 0
    line = Path(ledger.NAME).read_bytes()
    Path(ledger.NAME).write_bytes(b"\xff\n" + line[:-9] + b"\n" + line)
    assert run("transform a.ply T.txt -o out.xyz").exit_code == 0


def test_an_older_output_is_named_when_nothing_is_written(run, sample):
    line = "register a.ply b.ply -o out.ply --transform out.txt"
    assert [run(line).exit_code for _ in range(2)] == [0, 0]
    write_points("a.ply", sample.source[:12])
    result = run(line)
    assert result.exit_code == 3
    assert "out.ply: is still there" in result.stderr and "out.txt: is still" in result.stderr


def test_a_merged_cloud_is_no_scan_whatever_its_format_and_trajectory(run):
    assert run("align a.ply b.ply -o merged.pts --trajectory poses.log").exit_code == 0
    Path("merged.pts").rename("renamed.pts")
    assert [scan.name for scan in find_scans(["."])[0]] == ["a.ply", "b.ply", "c.ply"]


@pytest.mark.parametrize("command", ["register", "align"])
def test_columns_reach_the_search_and_the_output(run, sample, command):
    numbers = np.arange(len(sample.source))
    np.savetxt("a.txt", np.c_[numbers, sample.source[:, [1, 0, 2]]], "%.5f")
    np.savetxt("b.csv", sample.target, "%.5f", ",", header="x,y,z", comments="")
    line = f"{command} a.txt b.csv -o out.npy"
    assert "--columns" in run(line).stderr
    assert run(f"{line} --columns id,y,x,z").exit_code == 0
    truth = sample.truth if command == "register" else np.eye(4)
    expected = sample.source @ truth[:3, :3].T + truth[:3, 3]
    assert np.abs(read_points("out.npy")[: len(numbers)] - expected).max() < 0.1
