import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regpipe.geometry.transforms import rigid
from regpipe.io import Cloud, load_scan, progress, read_cloud, scan, write_cloud, write_moved
from regpipe.io.cloud import Station
from regpipe.io.formats import open_stream, write_stream
from regpipe.io.merged import Part, merge
from regpipe.io.stream import CHUNK, Chunk, Stream

SEEDED = settings(derandomize=True, deadline=None, max_examples=25, database=None)


def in_pieces(cloud, size):
    whole, count = Chunk(cloud.points, cloud.fields), len(cloud.points)
    pieces = [whole.rows(slice(start, start + size)) for start in range(0, count, size)]
    return Stream.of(cloud)._replace(chunks=lambda: iter(pieces))


LATE_VALUES = st.sampled_from([0, 1, 0.2, 0.3, 255, 256, 257, 1000.5, 65535, -3, np.nan, np.inf])


@pytest.mark.parametrize("suffix", [".ply", ".las", ".e57"])
@SEEDED
@given(
    values=st.lists(LATE_VALUES, min_size=4, max_size=4),
    name=st.sampled_from(["red", "intensity", "classification"]),
    far=st.sampled_from([1.0, 0.1, 3e6, np.nan]),
)
def test_a_late_value_gives_the_same_file_as_an_early_one(
    tmp_path_factory, suffix, values, name, far
):
    points = np.arange(12.0).reshape(4, 3)
    points[3, 0] = far
    fields = {channel: np.zeros(4) for channel in ("red", "green", "blue")}
    cloud = Cloud(points, fields | {name: np.array(values, float)}, step=1e-3)
    paths = [tmp_path_factory.getbasetemp() / f"{size}{suffix}" for size in (1, 4)]
    assert write_stream(paths[0], in_pieces(cloud, 1)) == write_cloud(paths[1], cloud)
    found, expected = map(read_cloud, paths)
    np.testing.assert_allclose(found.points, expected.points, rtol=0, atol=1e-6)
    np.testing.assert_equal(found.fields, expected.fields)


@SEEDED
@given(
    sizes=st.lists(st.integers(0, 60), min_size=1),
    most=st.integers(1, 80),
    piece=st.integers(1, 50),
)
def test_thinning_is_even_and_keeps_each_row_with_its_station(sizes, most, piece):
    rows = np.arange(sum(sizes))
    fields = {"station": np.repeat(np.arange(len(sizes)), sizes)}
    cloud = Cloud(np.tile(rows[:, None] + 0.0, 3), fields)
    cloud.stations = [Station("", size, np.eye(4)) for size in sizes]
    thin, same = (in_pieces(cloud, size).thinned(most).collect() for size in (piece, CHUNK))
    np.testing.assert_array_equal(thin.points, same.points)
    assert len(np.unique(thin.points[:, 0])) == len(thin.points) == min(most, len(rows))
    assert (np.diff(thin.points[:, 0]) <= 2 * np.ceil(len(rows) / most)).all()
    owners = np.repeat(np.arange(len(sizes)), [station.size for station in thin.stations])
    np.testing.assert_array_equal(thin.fields.get("station", []), owners)


def test_thinning_is_in_step_with_no_scan_line():
    cloud = Cloud(np.zeros((40_000, 3)), {"beam": np.arange(40_000) % 4})
    beams = Stream.of(cloud).thinned(10_000).collect().fields["beam"]
    np.testing.assert_allclose(np.bincount(beams), 2500, rtol=0.1)


@pytest.mark.parametrize("suffix", [".ply", ".las", ".e57"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(scan, "MOST_POINTS", 1000)
    source, out, peaks = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}", []
    for count in (5 * CHUNK, 12 * CHUNK):
        write_cloud(source, Cloud(np.random.default_rng(0).uniform(0, 50, (count, 3))))
        tracemalloc.start()
        try:
            assert len(load_scan(source)) == 1000
            write_moved(source, rigid(np.eye(3), np.ones(3)), out)
            write_stream(out, merge([Part(0, "", open_stream(source), np.eye(4))])[0])
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert open_stream(out).size == count
    assert peaks[1] < peaks[0] + 7 * CHUNK * 4  # a sixth of what the further points would take


def test_a_pass_over_a_large_file_is_watched(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "LARGE", CHUNK)
    write_cloud(tmp_path / "a.ply", Cloud(np.ones((3 * CHUNK, 3))))
    seen = []

    @contextmanager
    def watcher(title, total):
        seen.append((title, total))
        yield seen.append

    with progress.watching(watcher):
        read_cloud(tmp_path / "a.ply")
    assert seen == [("a.ply", 3 * CHUNK), CHUNK, CHUNK, CHUNK]


def test_fields_can_be_added_on_the_way(tmp_path, cloud):
    write_cloud(tmp_path / "a.ply", cloud)
    lift = rigid(np.eye(3), np.array([0, 0, 2.0]))
    write_moved(tmp_path / "a.ply", lift, tmp_path / "b.las", add_fields=lambda p: {"h": p[:, 2]})
    np.testing.assert_array_equal(
        read_cloud(tmp_path / "b.las").fields["h"], cloud.points[:, 2] + 2
    )
