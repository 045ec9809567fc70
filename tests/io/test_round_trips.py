import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from regpipe.dependencies import import_open3d
from regpipe.errors import InputError, OutputError
from regpipe.io import Cloud, read_cloud, read_points, write_cloud, write_points
from regpipe.io import fields as named
from regpipe.io.cloud import Lists
from regpipe.io.formats import FORMATS

WRITTEN = [suffix for suffix, kind in FORMATS.items() if kind.is_written]
SEEDED = settings(derandomize=True, deadline=None, max_examples=20, database=None)
POINTS = arrays(float, st.tuples(st.integers(1, 30), st.just(3)), elements=st.floats(-500, 500))
ORIGINS = st.sampled_from([(0, 0, 0), (1.6e7, -4.5e6, 436)])
TOLERANCES = {".las": 5.1e-4, ".laz": 5.1e-4, ".pcd": 1e-4, ".stl": 1e-4, ".bin": 1e-4}


@pytest.mark.parametrize("suffix", WRITTEN)
@SEEDED
@given(points=POINTS, origin=ORIGINS)
def test_points_come_back(tmp_path_factory, suffix, points, origin):
    path = tmp_path_factory.getbasetemp() / f"Maße und Höhe{suffix.upper()}"
    cloud = Cloud(points + (0 if suffix == ".bin" else np.array(origin)))
    if suffix == ".stl":
        cloud.points = np.tile(cloud.points, (3, 1))
        cloud.faces = Lists.from_rows(np.arange(len(cloud.points)).reshape(-1, 3))
    write_cloud(path, cloud)
    found = read_points(path)
    assert found.dtype == np.float64 and found.flags.c_contiguous and found.flags.writeable
    np.testing.assert_allclose(found, cloud.points, rtol=0, atol=TOLERANCES.get(suffix, 0))


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".laz", ".e57", ".csv", ".xyz"])
@SEEDED
@given(data=st.data(), dtype=st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]))
def test_a_field_of_any_type_comes_back(tmp_path_factory, suffix, data, dtype):
    values = data.draw(arrays(dtype, 5, elements={"allow_infinity": False}))
    path = tmp_path_factory.getbasetemp() / f"field{suffix}"
    assert write_cloud(path, Cloud(np.arange(15.0).reshape(5, 3), {"range": values})) == []
    np.testing.assert_array_equal(read_cloud(path).fields["range"].astype(dtype), values)


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITTEN if suffix != ".stl"])
def test_each_field_is_kept_or_named_in_a_note(tmp_path, cloud, suffix):
    notes = " ".join(write_cloud(tmp_path / f"a{suffix}", cloud))
    found = read_cloud(tmp_path / f"a{suffix}").fields
    kept = named.take(found, *named.NORMALS) | named.take_colours(found)
    kept |= named.take(found, "intensity") | named.take(found, "classification")
    for name, values in cloud.fields.items():
        if name in kept:
            np.testing.assert_allclose(kept[name], values, atol=1e-6)
        else:
            assert name in notes


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_cut_file_is_refused_or_gives_its_first_points(tmp_path, cloud, suffix):
    cloud.points = cloud.points[:48]
    cloud.fields = {name: values[:48] for name, values in cloud.fields.items()}
    cloud.faces = Lists.from_rows(np.arange(48).reshape(-1, 3))
    path = tmp_path / f"a{suffix}"
    write_cloud(path, cloud)
    data, whole, refused = path.read_bytes(), read_points(path), 0
    for length in np.random.default_rng(0).integers(0, len(data), 80):
        path.write_bytes(data[:length])
        try:
            part = read_points(path)
        except InputError:
            refused += 1
            continue
        np.testing.assert_array_equal(part, whole[: len(part)])
        has_count = suffix in (".ply", ".pcd", ".las", ".laz", ".e57", ".pts", ".npy", ".off")
        assert len(part) == len(whole) or not has_count
    assert refused


def test_more_points_than_one_chunk(tmp_path):
    points = np.random.default_rng(0).integers(-9999, 9999, (70_000, 3)) / 8
    fields = {"intensity": np.arange(70_000) % 999}
    for suffix in (".ply", ".pcd", ".las", ".e57", ".csv"):
        write_cloud(tmp_path / f"a{suffix}", Cloud(points, fields))
        found = read_cloud(tmp_path / f"a{suffix}")
        np.testing.assert_allclose(found.points, points, rtol=0, atol=1e-9)
        np.testing.assert_array_equal(found.fields["intensity"], fields["intensity"])


@pytest.mark.parametrize("suffix", [".ply", ".pcd"])
@pytest.mark.parametrize("origin", [0, 1.6e7])
def test_open3d_reads_what_is_written(tmp_path, cloud, suffix, origin):
    cloud.points += origin
    write_cloud(tmp_path / f"a{suffix}", cloud)
    found = import_open3d().t.io.read_point_cloud(str(tmp_path / f"a{suffix}")).point
    np.testing.assert_allclose(found.positions.numpy(), cloud.points, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(found.colors.numpy()[:, 0], cloud.fields["red"])
    np.testing.assert_array_equal(found.normals.numpy()[:, 2], cloud.fields["nz"])


def test_formats_that_would_ruin_the_points_are_refused(tmp_path, cloud):
    with pytest.raises(OutputError, match="32-bit floats would move"):
        write_points(tmp_path / "a.bin", cloud.points + 1.6e7)
    with pytest.raises(OutputError, match="only triangles"):
        write_points(tmp_path / "a.stl", cloud.points)
    assert not list(tmp_path.iterdir())


def test_reading_a_ply_imports_no_other_library(tmp_path, cloud):
    write_cloud(tmp_path / "a.ply", cloud)
    code = "import sys, regpipe.io; regpipe.io.load_scan(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.ply"], text=True)
    heavy = {"open3d", "torch", "scipy", "laspy", "pye57", "pyproj", "lzf", "mapbox_earcut"}
    assert "regpipe.io.ply" in loaded.split() and not heavy & set(loaded.split())
