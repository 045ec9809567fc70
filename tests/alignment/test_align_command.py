import json

import numpy as np
import pytest
from click.testing import CliRunner

from regpipe.commands import main
from regpipe.datasets.logs import read_log
from regpipe.geometry.transforms import transform_points
from regpipe.io import read_cloud, write_points
from regpipe.io.trajectories import read_trajectory


@pytest.fixture
def align(cache):
    def run(*arguments):
        words = ["align", *map(str, arguments), "--effort", "low", "--cache", str(cache)]
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return run


@pytest.fixture
def folder(room, tmp_path):
    for index, scan in enumerate(room.scans):
        write_points(tmp_path / f"scan{5 * index}.ply", scan)
    (tmp_path / "notes.txt").write_text("Scanned on a Monday.\n")
    return tmp_path


def test_a_folder_gives_a_cloud_and_poses_and_its_own_output_is_no_scan(align, folder, room):
    merged = folder / "merged.ply"
    for _ in range(2):
        result = align(folder, "-o", merged, "--json")
        assert result.exit_code == 0
        scans = json.loads(result.stdout)["scans"]
        assert [scan["file"] for scan in scans] == [f"{folder}/scan{5 * i}.ply" for i in range(6)]
    assert "earlier merged cloud" in result.stderr
    assert "notes.txt: skipped" in result.stderr
    poses = [np.array(scan["transform"]) for scan in scans]
    assert room.error(poses) < 0.05
    assert np.array_equal(list(read_log(folder / "merged.log").values()), poses)
    expected = np.concatenate(list(map(transform_points, poses, room.scans, strict=True)))
    assert np.allclose(read_cloud(merged).points, expected, atol=1e-9)


def test_a_stranger_is_listed_left_out_and_gives_status_3(align, folder, other_room):
    write_points(folder / "other.ply", other_room.scans[0])
    result = align(folder, "-o", folder / "merged.laz", "--report", folder / "report.html")
    assert result.exit_code == 3
    assert "Placed 6 of 7" in result.stdout
    assert "other.ply: NOT PLACED. " in result.stdout
    assert set(read_cloud(folder / "merged.laz").fields["scan_index"]) == {1, 2, 3, 4, 5, 6}
    assert [index for index, _ in read_log(folder / "merged.log")] == [1, 2, 3, 4, 5, 6]
    assert "other.ply" in (folder / "report.html").read_text()


def test_nothing_is_written_if_nothing_joins(align, folder, other_room):
    write_points(folder / "other.ply", other_room.scans[0])
    result = align(folder / "scan0.ply", folder / "other.ply", "-o", folder / "merged.ply")
    assert result.exit_code == 3
    assert result.stdout.startswith("Nothing joined")
    assert not list(folder.glob("merged.*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "-o", "scan5.ply"], "would overwrite the input"),
        ([".", "--trajectory", "scan5.ply"], "would overwrite the input"),
        ([".", "-o", "diary.ply"], "diary.log: exists"),
        ([".", "-o", "merged.doc"], "extension"),
        ([".", "--report", "report.pdf"], "must end in"),
        (["scan0.ply", "missing.ply"], "missing.ply: no such file"),
        (["scan0.ply", "notes.txt"], "notes.txt: "),
        ([".", "--init", "notes.txt"], "is no trajectory"),
        ([".", "--tolerance", "-1"], "length above 0"),
        ([".", "--motion", "similarity"], "finds no scale"),
        (["empty"], "holds no scans"),
    ],
)
def test_bad_input_gets_one_line(align, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    (folder / "empty").mkdir()
    (folder / "diary.log").write_text("Set up the tripod.\n")
    result = align(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]


def test_a_group_apart_is_written_too(align, room, other_room, tmp_path):
    for index, scan in enumerate([*other_room.scans, *room.scans]):
        write_points(tmp_path / f"{index}.npy", scan)
    result = align(
        tmp_path, "-o", tmp_path / "merged.ply", "--trajectory", tmp_path / "poses.kitti"
    )
    assert result.exit_code == 3
    assert set(read_cloud(tmp_path / "merged.group1.ply").fields["scan_index"]) == {0, 1}
    assert list(read_trajectory(tmp_path / "poses.kitti.tum", 8)) == [2, 3, 4, 5, 6, 7]
    apart = read_trajectory(tmp_path / "poses.group1.kitti.tum", 8)
    assert other_room.error(apart.values()) < 0.05
