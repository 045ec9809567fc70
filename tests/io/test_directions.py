import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from regpipe.geometry.transforms import random_pose, rigid, transform_points
from regpipe.io import Cloud, read_cloud, write_cloud, write_moved

POSE = random_pose(np.random.default_rng(2), 5)


@pytest.fixture
def move(tmp_path, cloud):
    def move(fields, suffix=".ply", matrix=POSE, points=cloud.points):
        write_cloud(tmp_path / f"a{suffix}", Cloud(points, fields))
        notes = write_moved(tmp_path / f"a{suffix}", matrix, tmp_path / f"b{suffix}")
        return read_cloud(tmp_path / f"b{suffix}"), notes

    return move


def unit_vectors(count=50):
    vectors = np.random.default_rng(0).normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def stacked(fields, names):
    return np.stack([fields[name] for name in names], axis=1)


@pytest.mark.parametrize("suffix", [".csv", ".pcd", ".e57"])
@pytest.mark.parametrize("names", ["ijk", [f"principal_curvature_{axis}" for axis in "xyz"]])
@pytest.mark.parametrize("scale", [1, 3])
def test_directions_turn_and_keep_their_length(move, suffix, names, scale):
    fields = dict(zip(names, unit_vectors().T, strict=True))
    moved, _ = move(fields, suffix, POSE @ np.diag([scale] * 3 + [1]))
    np.testing.assert_allclose(stacked(moved.fields, names), unit_vectors() @ POSE[:3, :3].T)


def test_voxel_indices_are_no_direction(move):
    cells = np.arange(150).reshape(50, 3)
    moved, _ = move(dict(zip("ijk", cells.T, strict=True)))
    np.testing.assert_array_equal(stacked(moved.fields, "ijk"), cells)


def test_viewpoints_move_like_points(move):
    names = ["vp_x", "vp_y", "vp_z"]
    moved, _ = move(dict(zip(names, unit_vectors().T.astype("f4"), strict=True)), ".pcd")
    expected = transform_points(POSE, unit_vectors())
    np.testing.assert_allclose(stacked(moved.fields, names), expected, atol=1e-6)


def test_the_normals_of_faces_turn(save, tmp_path):
    def floats(*names):
        return "".join(f"property float {name}\n" for name in names)

    path = save(
        "a.ply",
        f"ply\nformat ascii 1.0\nelement vertex 3\n{floats(*'xyz')}element face 1\n"
        f"property list uchar int vertex_indices\n{floats('nx', 'ny', 'nz')}end_header\n"
        "0 0 0\n1 0 0\n0 1 0\n3 0 1 2 0 0 1\n",
    )
    write_moved(path, POSE, tmp_path / "b.ply")
    face = read_cloud(tmp_path / "b.ply").native.tables["face"]
    np.testing.assert_allclose(stacked(face, ["nx", "ny", "nz"])[0], POSE[:3, 2], atol=1e-6)


def shades(fields, directions):
    """Each splat's red, green and blue from one direction, by the harmonics' polynomials."""
    x, y, z = directions.T
    first = 0.48860251 * np.array([-y, z, -x])
    second = [1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (3 * z * z - 1)]
    second += [-1.09254843 * x * z, 0.54627422 * (x * x - y * y)]
    third = [-0.59004359 * y * (3 * x * x - y * y), 2.89061144 * x * y * z]
    third += [-0.4570458 * y * (5 * z * z - 1), 0.37317633 * z * (5 * z * z - 3)]
    third += [-0.4570458 * x * (5 * z * z - 1), 1.44530572 * z * (x * x - y * y)]
    third += [-0.59004359 * x * (x * x - 3 * y * y)]
    weights = stacked(fields, [f"f_rest_{index}" for index in range(45)]).reshape(-1, 3, 15)
    return np.einsum("nck,kn->nc", weights, np.vstack([first, second, third]))


@pytest.mark.parametrize("scale", [1, 2.5])
def test_splats_look_the_same_from_the_moved_camera(move, tmp_path, cloud, scale):
    sizes, turns = [f"scale_{i}" for i in range(3)], [f"rot_{i}" for i in range(4)]
    names = ["nx", "ny", "nz", *(f"f_dc_{i}" for i in range(3))]
    names += [*(f"f_rest_{i}" for i in range(45)), "opacity", *sizes, *turns]
    fields = dict(
        zip(names, np.random.default_rng(0).normal(size=(59, 50)).astype("f4"), strict=True)
    )
    matrix = POSE @ np.diag([scale] * 3 + [1])
    moved, notes = move(fields, matrix=matrix, points=cloud.points.astype("f4").astype(float))
    assert notes == [] and list(moved.fields) == names
    assert len((tmp_path / "b.ply").read_bytes().partition(b"end_header\n")[2]) == 50 * 248

    def axes(fields):
        turn = Rotation.from_quat(np.roll(stacked(fields, turns), -1, axis=1)).as_matrix()
        return turn * np.exp(stacked(fields, sizes))[:, None]

    np.testing.assert_allclose(axes(moved.fields), matrix[:3, :3] @ axes(fields), atol=1e-4)
    after = shades(moved.fields, unit_vectors() @ POSE[:3, :3].T)
    np.testing.assert_allclose(after, shades(fields, unit_vectors()), atol=1e-5)


@pytest.mark.parametrize("suffix", [".ply", ".pcd"])
@pytest.mark.parametrize(
    ("size", "shift", "is_single"),
    [(0.15, 5, True), (150, 5000, True), (80, 2000, True), (0.15, 2000, False), (5000, 4e6, False)],
)
def test_floats_stay_while_they_are_far_finer_than_the_scan(move, suffix, size, shift, is_single):
    points = (unit_vectors(20_000) * size / 2).astype("f4").astype(float)
    matrix = rigid(POSE[:3, :3], np.full(3, float(shift)))
    moved, notes = move({}, suffix, matrix, points)
    assert moved.is_single == is_single
    assert ["are doubles" in note for note in notes] == [True] * (not is_single)
    assert np.abs(moved.points - transform_points(matrix, points)).max() < 3e-6 * size
