import laspy
import numpy as np
import pyproj
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

import regpipe
from regpipe import io
from regpipe.commands import main
from regpipe.geometry.motion_model import about_z
from regpipe.geometry.transforms import random_pose, rigid, transform_points
from regpipe.io.cloud import Station
from regpipe.io.directions import moved_fields

POSE = random_pose(np.random.default_rng(3), 100)
FEET = np.diag([1, 1, 0.3048, 1])
TILT = rigid(Rotation.from_rotvec([1e-4, -2e-4, 0.3]).as_matrix(), np.ones(3))
MATRICES = {
    "shrunk": POSE @ np.diag([1e-3] * 3 + [1]),
    "grown": POSE @ np.diag([1e3] * 3 + [1]),
    "from feet": POSE @ FEET,
    "feet to feet": np.linalg.inv(FEET) @ POSE @ FEET,
    "nearly level": np.linalg.inv(FEET) @ TILT,
    "level": np.linalg.inv(FEET) @ rigid(about_z(1), np.ones(3)) @ np.diag([3, 3, 3, 1]),
}
POINTS = np.random.default_rng(0).integers(500, size=(200, 2)) @ [[0.1, 0, 0.02], [0, 0.1, 0.03]]


@pytest.mark.parametrize("suffix", [".las", ".e57", ".ply"])
@pytest.mark.parametrize("name", MATRICES)
def test_transform_and_compare_apply_a_scale(tmp_path, name, suffix):
    source, matrix, out = tmp_path / f"a{suffix}", tmp_path / "T.txt", tmp_path / f"b{suffix}"
    io.write_cloud(source, io.Cloud(POINTS, stations=[Station("one", len(POINTS), POSE)]))
    io.write_matrix(matrix, MATRICES[name])
    outcome = CliRunner().invoke(main, ["transform", str(source), str(matrix), "-o", str(out)])
    assert outcome.exit_code == 0, outcome.output
    expected = transform_points(MATRICES[name], io.read_points(source))
    moved, size = io.read_cloud(out), np.ptp(expected, axis=0).max()
    np.testing.assert_allclose(moved.points, expected, rtol=0, atol=1e-4 * size)
    for station in moved.stations:
        np.testing.assert_allclose(station.pose[:, 3], MATRICES[name] @ POSE[:, 3])
    assert regpipe.compare(source, expected, transform=matrix).rms < 1e-6 * size


@pytest.mark.parametrize("name", MATRICES)
def test_normals_stay_across_the_surface_and_splats_keep_to_it(name):
    matrix, rng = MATRICES[name], np.random.default_rng(1)
    turns, sizes = Rotation.random(20, rng), rng.normal(size=(3, 20))
    axes = turns.as_matrix()
    columns = [*axes[..., 2].T, *turns.as_quat(scalar_first=True).T, *sizes, np.ones(20)]
    names = ["nx", "ny", "nz", *(f"rot_{i}" for i in range(4))]
    names += ["scale_0", "scale_1", "scale_2", "opacity"]
    moved = moved_fields(dict(zip(names, columns, strict=True)), matrix)
    normals, quaternions, new_sizes, _ = np.split(np.array([moved[n] for n in names]), [3, 7, 10])
    np.testing.assert_allclose(np.linalg.norm(normals, axis=0), 1)
    np.testing.assert_allclose(normals.T[:, None] @ matrix[:3, :3] @ axes[..., :2], 0, atol=1e-9)
    expected = matrix[:3, :3] @ axes * np.exp(sizes.T)[:, None]
    found = Rotation.from_quat(quaternions.T, scalar_first=True).as_matrix()
    found *= np.exp(new_sizes.T)[:, None]
    np.testing.assert_allclose(found @ found.mT, expected @ expected.mT)


def test_lengths_scale_and_a_reference_system_in_the_old_unit_goes(tmp_path):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.add_crs(pyproj.CRS.from_epsg(32633))
    las.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    las.x, las.y, las.z = POINTS.T
    las["range"] = np.full(len(POINTS), 4)
    las.write(tmp_path / "a.las")
    notes = io.write_moved(tmp_path / "a.las", np.diag([2, 2, 2, 1]), tmp_path / "b.las")
    moved = io.read_cloud(tmp_path / "b.las")
    assert moved.crs is None and "scaled" in notes[0]
    assert (moved.fields["range"] == 8).all()


def test_a_rough_pose_for_a_rigid_motion_must_be_rigid():
    with pytest.raises(regpipe.InputError, match="scales lengths by 2"):
        regpipe.register(POINTS, POINTS, init=np.diag([2, 2, 2, 1]))
