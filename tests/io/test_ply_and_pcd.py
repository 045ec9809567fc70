import struct

import numpy as np
import pytest

from regpipe.dependencies import import_open3d
from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import read_cloud, read_points, write_cloud, write_moved

SQUARE = [[0, 0, 0], [1.5, 0, 0], [1.5, 1.5, 0], [0, 1.5, 0.25]]
FACES = [[0, 1, 2], [0, 1, 2, 3]]


def ply(encoding):
    """A mesh with a stray header line, faces before vertices, and two more elements."""
    header = (
        f"ply\r\nformat {encoding} 1.0\r\ncomment TextureFile skin.png\r\nbye\r\n"
        "element face 2\nproperty list uchar int vertex_index\nproperty uint8 part\n"
        "element vertex 4\nproperty float64 z\nproperty float x\nproperty float y\n"
        "element camera 1\nproperty float view_px\nelement edge 1\nproperty int vertex1\n"
        "end_header\n"
    )
    records = [(f"B{len(face)}iB", [len(face), *face, 7]) for face in FACES]
    records += [("dff", [z, x, y]) for x, y, z in SQUARE] + [("f", [2.5]), ("i", [3])]
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + "\n" for _, row in records)).encode()
    order = ">" if "big" in encoding else "<"
    return header.encode() + b"".join(struct.pack(order + kinds, *row) for kinds, row in records)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_keeps_its_other_elements(save, tmp_path, to_map, encoding):
    path = save("a.ply", ply(encoding))
    assert read_points(path).tolist() == SQUARE
    lost, doubles = write_moved(path, to_map, tmp_path / "b.ply")
    assert lost == "left out: the camera element" and "are doubles" in doubles
    moved = read_cloud(tmp_path / "b.ply")
    np.testing.assert_array_equal(moved.points, transform_points(to_map, np.array(SQUARE)))
    assert [face.tolist() for face in moved.faces.split()] == FACES
    assert moved.native.comments == [b"comment TextureFile skin.png"]
    assert moved.native.tables["face"]["part"].tolist() == [7, 7]
    assert moved.native.tables["edge"]["vertex1"].tolist() == [3]
    assert "the faces" in write_moved(path, to_map, tmp_path / "b.pcd")[0]


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_ply_cut_anywhere_is_refused(save, encoding):
    data = ply(encoding).rstrip(b"\n")
    for length in range(len(data)):
        with pytest.raises(InputError):
            read_points(save("a.ply", data[:length]))


def test_ascii_ply_keeps_the_digits_of_a_float_and_reports_uncounted_rows(save, tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 1\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + "end_header\n"
    path = save("a.ply", header + "16000000.123 -4500000.456 436.789\n1 2 3\n")
    assert read_points(path).tolist() == [[16000000.123, -4500000.456, 436.789]]
    assert "past the count" in write_moved(path, np.eye(4), tmp_path / "b.ply")[0]


@pytest.mark.parametrize("options", [{}, {"write_ascii": True}, {"compressed": True}])
@pytest.mark.parametrize("suffix", [".pcd", ".ply"])
def test_files_from_open3d_whole_and_cut(tmp_path, cloud, suffix, options):
    open3d, path = import_open3d(), tmp_path / f"a{suffix}"
    theirs = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud.points))
    colours = np.stack([cloud.fields[name] for name in ("red", "green", "blue")], axis=1)
    theirs.colors = open3d.utility.Vector3dVector(colours / 255)
    open3d.io.write_point_cloud(str(path), theirs, **options)
    found = read_cloud(path)
    np.testing.assert_allclose(found.points, cloud.points, atol=1e-4)
    np.testing.assert_array_equal(np.transpose(list(found.fields.values())), colours)

    data = path.read_bytes()
    for length in np.random.default_rng(0).integers(0, len(data) - 20, 60):
        path.write_bytes(data[:length])
        with pytest.raises(InputError):
            read_points(path)


def test_organised_pcd_keeps_its_grid_and_is_not_moved_twice(save, tmp_path, to_map):
    path = save(
        "a.pcd",
        "FIELDS X Y Z _ rgb _ histogram stamp\nSIZE 8 8 8 1 4 1 4 8\nTYPE F F F U F U F U\n"
        "COUNT 1 1 1 1 1 1 2 1\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 1 2 3 0 1 0 0\nDATA ascii\n"
        "1.5 2.5 3.5 0 4278256131 0 0.5 0.25 1700000000123456789\nnan nan nan 0 0 0 0 0 0\n",
    )
    assert read_points(path).tolist() == [[1.5, 2.5, 3.5]]
    assert "the viewpoint" in write_moved(path, to_map, tmp_path / "b.pcd")[-1]
    moved = read_cloud(tmp_path / "b.pcd")
    assert moved.native[:2] == (1, 2) and np.isnan(moved.points[1]).all()
    assert {name: values[0].tolist() for name, values in moved.fields.items()} == {
        "red": 1,
        "green": 2,
        "blue": 3,
        "histogram": [0.5, 0.25],
        "stamp": 1700000000123456789,
    }
    assert b"\nVIEWPOINT 0 0 0 1 0 0 0\n" in (tmp_path / "b.pcd").read_bytes()
    write_cloud(tmp_path / "copy.pcd", read_cloud(path))
    view = np.array([[1, 0, 0, 1], [0, -1, 0, 2], [0, 0, -1, 3], [0, 0, 0, 1]])
    np.testing.assert_allclose(read_cloud(tmp_path / "copy.pcd").stations[0].pose, view, atol=1e-9)
    assert "stamp is rounded" in write_moved(path, to_map, tmp_path / "b.ply")[0]
    assert "1 points without coordinates" in write_moved(path, to_map, tmp_path / "b.las")[0]
