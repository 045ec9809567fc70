import numpy as np
import pytest

from regpipe.datasets.benchmark_sets import find_benchmark, subsample
from regpipe.datasets.logs import read_log, write_log
from regpipe.datasets.pair_lists import MATRIX_COLUMNS, read_pair_list
from regpipe.errors import InputError

SHIFT = np.eye(4) + 0.5 * np.eye(4, k=3)
HEADER = ["Source", "Target", *MATRIX_COLUMNS, "tolerance"]


@pytest.fixture
def table(tmp_path):
    for name in ("a.ply", "küche 2.ply"):
        (tmp_path / name).touch()
    return tmp_path / "pairs.csv"


@pytest.mark.parametrize(
    ("delimiter", "point", "newline", "encoding"),
    [
        ("\t", ".", "\n", "utf-8"),
        (",", ".", "\r\n", "utf-8-sig"),
        (", ", ".", "\r", "utf-8"),
        (";", ",", "\r\n", "utf-8-sig"),
        ("\t", ",", "\r\n", "utf-16"),
    ],
)
def test_lists_as_spreadsheets_save_them(table, delimiter, point, newline, encoding):
    numbers = [str(value).replace(".", point) for value in [*SHIFT.flat, 0.25]]
    rows = [HEADER, ["a.ply", '"küche 2.ply"', *numbers], ["küche 2.ply", "a.ply", ""], ["", ""]]
    table.write_bytes(newline.join(map(delimiter.join, rows)).encode(encoding))
    scene = read_pair_list(table)
    assert scene.names == {0: "a.ply", 1: "küche 2.ply"}
    posed, bare = scene.pairs
    assert (posed.source, posed.target, posed.tolerance, bare.reference) == (0, 1, 0.25, None)
    np.testing.assert_array_equal(posed.reference, SHIFT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "first line must name"),
        (b"a.ply,a.ply", "first line must name"),
        (b"source,target", "lists no pairs"),
        (b"source,target\na.ply,", "line 2: has no target"),
        (b"source,target\n\na.ply,b.ply", "line 3: the target .*b.ply' does not exist"),
        (b"source,target\na.ply,a.ply\na.ply,a.ply", "line 3: repeats"),
        (b"source,target,tolerance\na.ply,a.ply,0,5", "more cells"),
        (b"source,target,tolerance\na.ply,a.ply,5 cm", "not a number"),
        (b"source,target,t00\na.ply,a.ply,1", "lacks t01"),
        (b"source,target\na.ply,k\xfcche 2.ply", "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_bad_list_is_named_with_its_cause(table, content, cause):
    table.write_bytes(content)
    with pytest.raises(InputError, match=f"pairs.csv: .*{cause}"):
        read_pair_list(table)


def test_each_folder_with_a_list_is_a_scene(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.ply").touch()
        (tmp_path / name / "pairs.tsv").write_text("source\ttarget\na.ply\ta.ply\n")
    assert [scene.name for scene in find_benchmark(tmp_path)] == ["one", "two"]
    assert [scene.name for scene in find_benchmark(tmp_path, scenes=["tw"])] == ["two"]
    with pytest.raises(InputError, match="did you mean 'one'"):
        find_benchmark(tmp_path, scenes=["onee"])


def lay_out(folder, fragments="room/cloud_bin_{}.ply", logs="room-evaluation"):
    for number in range(4):
        path = folder / fragments.format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (folder / logs).mkdir(parents=True)
    write_log(folder / logs / "gt.log", dict.fromkeys([(0, 1), (0, 2), (0, 3), (1, 3)], SHIFT), 4)
    return folder / logs / "gt.log"


@pytest.mark.parametrize(
    ("fragments", "logs", "split"),
    [
        ("room/cloud_bin_{}.ply", "room-evaluation", "3dmatch"),
        ("room/cloud_bin_{}.ply", "3DLoMatch/room", "3dlomatch"),
        ("test/room/cloud_bin_{}.pth", "3DMatch/room", "3dmatch"),
        (
            "data/indoor/test/room/cloud_bin_{}.pth",
            "configs/benchmarks/3DLoMatch/room",
            "3dlomatch",
        ),
    ],
)
def test_layouts(tmp_path, fragments, logs, split):
    lay_out(tmp_path, fragments, logs)
    (scene,) = find_benchmark(tmp_path, split)
    assert scene.file(3) == tmp_path / fragments.format(3)
    (sample,) = subsample([scene], 2, non_consecutive=True)
    assert [(pair.source, pair.target) for pair in sample.pairs] == [(2, 0), (3, 1)]


def test_a_missing_fragment_is_named(tmp_path):
    lay_out(tmp_path)
    (tmp_path / "room/cloud_bin_2.ply").unlink()
    with pytest.raises(InputError, match=r"cloud_bin_2\.ply or \.pth is missing"):
        find_benchmark(tmp_path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "cut off in the matrix of pair 1 3"),
        (lambda lines: lines[1:], "line 1 should be a header"),
        (lambda lines: [lines[0], "1 0 x 0", *lines[2:]], "line 2 should be 4 numbers"),
        (lambda lines: [lines[0], "2 0 0 0", *lines[2:]], "pair 0 1: is not a rigid"),
        (lambda lines: lines + lines[:5], "line 21 repeats pair 0 1"),
    ],
)
def test_a_malformed_log_is_named(tmp_path, damage, cause):
    log = lay_out(tmp_path)
    log.write_text("\n".join(damage(log.read_text().splitlines())))
    with pytest.raises(InputError, match=f"gt.log: .*{cause}"):
        find_benchmark(tmp_path)


def test_a_log_keeps_every_digit(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 4))
    write_log(tmp_path / "est.log", {(3, 7): matrix}, 9)
    np.testing.assert_array_equal(read_log(tmp_path / "est.log")[3, 7], matrix)
