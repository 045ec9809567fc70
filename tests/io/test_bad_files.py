import io
import struct
import tracemalloc

import numpy as np
import pytest

from regpipe.io import guards, read_cloud, read_points, write_points
from regpipe.io.formats import FORMATS


@pytest.mark.parametrize("suffix", FORMATS)
def test_files_that_are_no_cloud(tmp_path, save, refusal, suffix):
    name = f"a{suffix}"
    assert refusal(tmp_path / name) == "no such file"
    assert refusal(save(name, "")) == "is empty"
    assert "web page" in refusal(save(name, "\n<!DOCTYPE html>\n<p>1 2 3</p>"))
    assert "Git LFS" in refusal(save(name, "version https://git-lfs.github.com/spec/v1\nsize 9\n"))
    assert refusal(save(name, "404: Not Found"))
    assert refusal(save(name, np.random.default_rng(0).bytes(4000)))


def test_a_folder_and_an_unknown_extension(tmp_path, save, refusal):
    assert "is a folder" in refusal(tmp_path)
    assert ".rcp is unknown; use one of .ply" in refusal(save("a.rcp", "1 2 3\n"))


def inflated(data, suffix):
    """A file of 50 points whose header claims 900 million."""
    if suffix in (".las", ".laz"):
        return data[:247] + struct.pack("<Q", 900_000_000) + data[255:]
    if suffix == ".npy":
        return data.replace(b"(50, 3), }       ", b"(900000000, 3), }")
    if suffix == ".stl":
        return data[:80] + struct.pack("<I", 900_000_000) + data[84:]
    return data.replace(b"50", b"900000000", 2 if suffix == ".pcd" else 1)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".laz", ".npy", ".pts", ".off", ".stl"])
def test_a_false_count_is_refused_before_memory_is_taken(tmp_path, save, cloud, refusal, suffix):
    path = save(f"a{suffix}", bytes(184))
    if suffix != ".stl":
        write_points(path, cloud.points)
    path.write_bytes(inflated(path.read_bytes(), suffix))
    tracemalloc.start()
    try:
        assert "claims 900,000,000" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_size_limits(tmp_path, cloud, refusal, monkeypatch):
    write_points(tmp_path / "a.ply", cloud.points)
    monkeypatch.setattr(guards, "MAX_POINTS", 49)
    assert "over the limit of 49" in refusal(tmp_path / "a.ply")
    monkeypatch.setattr(guards, "MAX_BYTES", 100)
    assert "larger than the limit" in refusal(tmp_path / "a.ply")


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_npy_layouts(save, cloud, refusal):
    points = cloud.points
    records = np.rec.fromarrays(points.T[::-1], names="z,y,x")
    for array in (
        np.asfortranarray(points),
        points.astype(">f8"),
        points.reshape(5, 10, 3),
        records,
    ):
        np.testing.assert_array_equal(read_points(save("a.npy", npy(array))), points)
    assert "shape (3, 50)" in refusal(save("a.npy", npy(points.T)))
    assert "object values" in refusal(save("a.npy", npy(points.astype(object))))
    assert "no points with finite" in refusal(save("a.npy", npy(points * np.nan)))


def test_bin_layouts_are_told_apart(save, cloud, refusal):
    points = cloud.points[:40].astype("f4")
    nuscenes = np.column_stack([points, np.full(40, 17.0), np.arange(40) % 32]).astype("f4")
    found = read_cloud(save("a.pcd.bin", nuscenes.tobytes()))
    np.testing.assert_array_equal(found.points, points)
    assert list(found.fields) == ["intensity", "ring"]
    assert "not a KITTI scan" in refusal(save("a.bin", points.tobytes()))
    assert "CloudCompare" in refusal(save("a.bin", b"CCB2" + bytes(60)))
