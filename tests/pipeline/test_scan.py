"""What a prepared scan knows, and its working frame."""

import numpy as np
import open3d
import pytest

import regpipe
from regpipe.geometry.transforms import random_pose, transform_points
from regpipe.io import Cloud, write_cloud
from regpipe.io.cloud import Station
from regpipe.pipeline.frame import Frame


@pytest.mark.parametrize("seed", range(5))
def test_a_pose_moves_points_as_its_transform_does(seed):
    rng = np.random.default_rng(seed)
    source, target = (Frame(rng.normal(0, 1e5, 3), 0.07) for _ in range(2))
    transform, points = random_pose(rng, 1e5), source.origin + rng.normal(size=(9, 3))
    pose = source.pose(transform, target)
    moved = target.to_scan(transform_points(pose, source.to_working(points)))
    np.testing.assert_allclose(moved, transform_points(transform, points), atol=1e-8, rtol=0)
    np.testing.assert_allclose(source.transform(pose, target), transform, atol=1e-8)


def test_a_scan_carries_what_its_file_knows(tmp_path):
    rng = np.random.default_rng(0)
    points, colours = rng.normal(size=(300, 3)), rng.integers(0, 256, (300, 3)).astype(np.uint8)
    fields = dict(zip(("red", "green", "blue"), colours.T, strict=True))
    fields["intensity"] = rng.random(300).astype(np.float32)
    pose = random_pose(rng, 3)
    write_cloud(tmp_path / "a.e57", Cloud(points, fields, stations=[Station("a", 300, pose)]))
    contents = regpipe.Pipeline().prepare(tmp_path / "a.e57").contents
    np.testing.assert_array_equal(contents.colours, colours)
    np.testing.assert_allclose(contents.intensity, fields["intensity"])
    np.testing.assert_allclose(contents.scanners, [pose[:3, 3]])
    assert (contents.unit, contents.normals, contents.triangles) == ("metre", None, None)


def test_a_mesh_keeps_its_faces_and_colours_its_samples():
    mesh = open3d.geometry.TriangleMesh.create_box()
    mesh.vertex_colors = mesh.vertices
    contents = regpipe.Pipeline().prepare(mesh).contents
    assert (contents.triangles.shape, contents.is_solid) == ((12, 3, 3), True)
    np.testing.assert_allclose(contents.colours, contents.points)
    mesh.remove_triangles_by_index([0])
    assert not regpipe.Pipeline().prepare(mesh).contents.is_solid
