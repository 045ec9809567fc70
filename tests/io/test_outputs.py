import numpy as np
import pytest

from regpipe.errors import OutputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import (
    atomic_path,
    check_output,
    read_cloud,
    read_matrix,
    write_cloud,
    write_matrix,
    write_moved,
)
from regpipe.io import fields as named


@pytest.mark.parametrize("source", [".ply", ".pcd", ".las", ".e57", ".csv", ".npy", ".obj"])
@pytest.mark.parametrize("out", [".ply", ".pcd", ".laz", ".e57", ".xyz", ".off"])
def test_points_move_normals_turn_and_colours_stay(tmp_path, cloud, to_map, source, out):
    write_cloud(tmp_path / f"a{source}", cloud)
    write_moved(tmp_path / f"a{source}", to_map, tmp_path / f"b{out}")
    moved = read_cloud(tmp_path / f"b{out}")
    expected = transform_points(to_map, cloud.points)
    np.testing.assert_allclose(moved.points, expected, rtol=0, atol=1e-4)
    normals = list(named.take(moved.fields, *named.NORMALS).values())
    turned = to_map[:3, :3] @ [cloud.fields[name] for name in named.NORMALS]
    np.testing.assert_allclose(normals, turned, atol=1e-6)
    np.testing.assert_array_equal(named.take_colours(moved.fields)["red"], cloud.fields["red"])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(save, tmp_path):
    path = save("a.txt", "old")
    with pytest.raises(OutputError, match="No space left"), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_write_goes_through_a_link_and_keeps_permissions(save, tmp_path):
    real, link = save("real", "old"), tmp_path / "link.txt"
    real.chmod(0o600)
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        assert temporary.suffix == ".txt"
        temporary.write_text("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_outputs_are_checked_before_the_work(save, tmp_path):
    source = save("a.ply", "input")
    (tmp_path / "soft.ply").symlink_to(source)
    (tmp_path / "hard.ply").hardlink_to(source)
    (tmp_path / "folder.ply").mkdir()
    causes = dict.fromkeys(["a.ply", "soft.ply", "hard.ply", "folder.ply/../a.ply"], "overwrite")
    causes |= {"b.rcp": "is unknown", "no/b.ply": "does not exist", "folder.ply": "is a folder"}
    for name, cause in causes.items():
        with pytest.raises(OutputError, match=cause):
            check_output(tmp_path / name, [tmp_path / "missing.ply", source])
    check_output(save("earlier result.PLY", "output"), [source])


def test_a_matrix_keeps_every_digit(tmp_path, to_map):
    write_matrix(tmp_path / "T.txt", to_map)
    np.testing.assert_array_equal(read_matrix(tmp_path / "T.txt"), to_map)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "T.txt"), to_map)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# pose\r\n0 -1 0 1.5\r\n1 0 0 2\r\n0 0 1 3\r\n0 0 0 1",
        "0,-1,0,1.5\n1,0,0,2\n0,0,1,3\n0,0,0,1\n",
        "0;-1;0;1,5\n1;0;0;2\n0;0;1;3\n0;0;0;1\n",
        "[[0, -1, 0, 1.5],\n [1, 0, 0, 2],\n [0, 0, 1, 3],\n [0, 0, 0, 1]]\n",
        "[[0, -1, 0, 1.5], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]",
        "0 -1 0 1.5e0 1 0 0 2 0 0 1 3\n",
    ],
)
def test_matrices_as_people_save_them(save, text):
    expected = [[0, -1, 0, 1.5], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    assert read_matrix(save("T.txt", text)).tolist() == expected


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.eye(3), "not a 4x4 matrix"),
        (np.diag([2, 1, 1, 1]), "scales x and y differently"),
        (np.eye(4) + 0.1 * np.eye(4, k=2) * [1, 1, 1, 0], "shears"),
        (np.eye(4) + 0.1 * np.eye(4, k=-2) * [1, 0, 0, 0], "shears"),
        (np.diag([1, 1, 0, 1]), "flattens"),
        (np.diag([1, 1, -1, 1]), "mirrors"),
        (np.eye(4) + np.eye(4, k=-3), "transposed"),
        (np.eye(4) * np.nan, "NaN"),
    ],
)
def test_matrices_that_are_no_rigid_transform(tmp_path, refusal, matrix, cause):
    np.savetxt(tmp_path / "T.txt", matrix)
    assert cause in refusal(tmp_path / "T.txt", read_matrix)


def test_a_matrix_cut_short_is_refused(save, refusal):
    assert "not a 4x4" in refusal(save("T.txt", "1 0 0 5.25\n0 1 0 6.25\n0 0 1 7"), read_matrix)
