import numpy as np
import pytest

import regpipe
from regpipe.io.archive import Archive, ArchiveWriter
from regpipe.maps.tiles import Tiles, keys_near, packed
from regpipe.pipeline.frame import Frame


def test_tiles_give_back_the_points_near_a_place():
    points = np.random.default_rng(0).uniform(-100, 100, (3000, 3))
    rows, runs = packed(points)
    tiles = Tiles(Frame(np.full(3, 1e6), 0.5), runs, lambda chosen: rows[chosen])
    found = tiles.frame.to_working(tiles.points(keys_near(points[:20], 8)))
    wanted = points[(np.abs(points[:, None] - points[:20]).max(axis=2) < 8).any(axis=1)]
    assert len(found) < len(points) / 5
    assert np.abs(wanted[:, None] - found).max(axis=2).min(axis=1).max() < 2e-4


def test_only_what_is_read_is_checked(tmp_path):
    path, values = tmp_path / "a.map", np.arange(100_000, dtype=np.int32)
    with path.open("w+b") as file:
        writer = ArchiveWriter(file)
        assert [writer.append("values", part) for part in np.split(values, 2)] == [0, 50_000]
        writer.finish({})
        file.seek(200_000)
        file.write(b"\xff")
    archive, ends = Archive(path), np.array([0, 99_999])
    np.testing.assert_array_equal(archive.read("values", ends), ends)
    for rows in (np.array([50_000]), None):
        with pytest.raises(regpipe.InputError, match="damaged"):
            archive.read("values", rows)


def flipped(data, step):
    data = bytearray(data)
    data[100::step] = bytes(255 - value for value in data[100::step])
    return bytes(data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"x y z\n" * 9, "is not a map"),
        (lambda data: data[:20], "cut off or damaged"),
        (lambda data: data[:-1], "cut off or damaged"),
        (lambda data: data[: len(data) // 2], "cut off or damaged"),
        (lambda data: flipped(data, 50_000), "cut off or damaged"),
        (lambda data: data[:12] + b"\x02" + data[13:], "format version 2"),
    ],
)
def test_a_damaged_or_newer_map_is_refused(sample, saved, tmp_path, change, cause):
    (path := tmp_path / "bad.map").write_bytes(change(saved.read_bytes()))
    with pytest.raises(regpipe.InputError, match=rf"bad\.map: .*{cause}"):
        regpipe.register(sample.source, path)


def test_other_weights_are_refused_by_name(sample, saved):
    weights = sample.files[0].parents[1] / "tests/released/v1/descriptor/descriptor.safetensors"
    with pytest.raises(regpipe.InputError, match=r"shipped weights .* descriptor\.safetensors"):
        regpipe.register(sample.source, saved, weights=weights)


def test_a_map_is_only_a_target(sample, saved):
    for call in (regpipe.register, regpipe.compare, lambda *scans: regpipe.align(scans)):
        with pytest.raises(regpipe.InputError, match="only the target of `register`"):
            call(saved, sample.target)


def test_what_cannot_be_indexed_leaves_no_file(sample, tmp_path):
    with pytest.raises(regpipe.OutputError, match=r"must end in \.map"):
        regpipe.index(sample.target, tmp_path / "a.ply")
    with pytest.raises(regpipe.InputError, match="too few voxels"):
        regpipe.index(sample.target, tmp_path / "a.map", voxel_size=10)
    with pytest.raises(regpipe.InputError, match="2D scan"):
        regpipe.index(sample.target * [1, 1, 0], tmp_path / "a.map")
    assert not list(tmp_path.iterdir())
