import numpy as np
import pytest

from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.io import load_scan, read_cloud, read_points, write_moved

# An L whose fan from the first corner would cover the notch.
OUTLINE = [[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0]]
VERTICES = "".join(f"{x} {y} {z}\n" for x, y, z in OUTLINE)
OBJ_VERTICES = "".join(f"v {line}\n" for line in VERTICES.splitlines())
SHAPES = {
    "plain.obj": OBJ_VERTICES + "f 1 2 3 4 5 6\n",
    "relative.obj": OBJ_VERTICES + "vn 0 0 1\n  f -6//1 -5//1 -2//1 \\\n -1//1\nf 2 3 4\nf 2 4 5\n",
    "plain.off": "OFF\n# comment\n6 1 0\n" + VERTICES + "6 0 1 2 3 4 5\n",
    "modelnet.off": "OFF6 2 0\n" + VERTICES + "4 0 1 4 5 255 0 0\n4 1 2 3 4 0.5 0.5 0.5\n",
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_concave_face_is_sampled_evenly_and_only_inside(save, name):
    path = save(name, SHAPES[name])
    assert read_points(path).tolist() == OUTLINE
    samples = load_scan(path)
    shares = np.histogram2d(*samples.T[:2], bins=2, range=[(0, 2)] * 2)[0] / len(samples)
    np.testing.assert_allclose(shares, [[1 / 3, 1 / 3], [1 / 3, 0]], atol=0.005)
    np.testing.assert_array_equal(load_scan(path), samples)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".off", ".stl"])
def test_a_mesh_stays_a_mesh_at_map_coordinates(save, tmp_path, to_map, suffix):
    out = tmp_path / f"b{suffix}"
    notes = write_moved(save("a.off", SHAPES["plain.off"]), to_map, out)
    assert [note[:27] for note in notes] == ["the coordinates are doubles"] * (suffix == ".ply")
    samples = transform_points(np.linalg.inv(to_map), load_scan(out))
    np.testing.assert_allclose(samples.mean(axis=0), [5 / 6, 5 / 6, 0], atol=0.005)
    assert np.abs(samples[:, 2]).max() < 1e-6


def test_ascii_stl_is_refused_wherever_it_is_cut(save):
    corners = "".join(f"  VERTEX {line}\r\n" for line in VERTICES.splitlines()[:3])
    facet = f"facet normal 0 0 1\nouter loop\n{corners}endloop\nendfacet\n"
    text = f"solid vertex study\n{facet * 2}endsolid"
    assert read_points(save("a.stl", text)).tolist() == OUTLINE[:3] * 2
    for length in range(len(text)):
        with pytest.raises(InputError):
            read_points(save("a.stl", text[:length]))


def test_obj_to_obj_keeps_textures_and_turns_normals(save, tmp_path):
    rest = "vt 0.5 0.5\ng lid\nusemtl skin\nf 1/1/1 2/1/1 3/1/1\n"
    path = save("a.obj", f"mtllib a.mtl\nv 1 0 0 0.5 0.5 1\nv 0 1 0\nv 0 0 1\nvn 1 0 0\n{rest}")
    quarter_turn = np.array([[0, -1, 0, 10], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    notes = write_moved(path, quarter_turn, tmp_path / "b.obj")
    assert notes == ["copy a.mtl and its textures beside the output"]
    assert (tmp_path / "b.obj").read_text() == (
        "mtllib a.mtl\nv 10.0 1.0 0.0 0.5 0.5 1\nv 9.0 0.0 0.0\nv 10.0 0.0 1.0\n"
        f"vn 0.0 1.0 0.0\n{rest}"
    )
    assert "texture coordinates" in write_moved(path, quarter_turn, tmp_path / "b.ply")[0]
    assert read_cloud(tmp_path / "b.ply").fields["red"].tolist() == [128, 255, 255]


def test_a_face_beyond_the_vertices_is_refused(save, refusal):
    assert "beyond its 6" in refusal(save("a.obj", OBJ_VERTICES + "f 1 2 7\n"))
