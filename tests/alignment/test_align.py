import os
from contextlib import closing

import numpy as np
import pytest

import regpipe
from regpipe.alignment import pair_tasks, tasks
from regpipe.alignment.cache import user_cache
from regpipe.alignment.retrieval import similarity
from regpipe.datasets.simulator import simulate_case
from regpipe.geometry.transforms import invert, rigid, rms_distance, transform_points
from regpipe.io import write_points

TOLERANCE = 0.05  # metres


def test_shuffled_scans_are_placed_in_the_first_ones_frame(room, cache):
    result = regpipe.align(room.scans, cache=cache)
    assert result.complete
    assert np.array_equal(result.transforms[0], np.eye(4))
    assert room.error(result.transforms) < TOLERANCE
    assert sum(pair.kept for pair in result.pairs) >= len(room.scans)  # so it has a loop
    merged = result.merged()
    assert np.bincount(merged.fields["scan_index"]).tolist() == [len(s) for s in room.scans]


def test_a_second_run_computes_nothing(room, cache, monkeypatch):
    first = regpipe.align(room.scans, cache=cache)
    monkeypatch.delattr(tasks.DescribeScan, "run")
    monkeypatch.delattr(pair_tasks._PairTask, "run")
    assert np.array_equal(regpipe.align(room.scans, cache=cache).transforms, first.transforms)


def test_a_cluster_gives_the_same_poses(room, cache, tmp_path):
    from distributed import LocalCluster

    options = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}
    with closing(LocalCluster(n_workers=1, **options)) as cluster:
        remote = regpipe.align(room.scans[:3], cache=tmp_path, cluster=cluster.scheduler_address)
    local = regpipe.align(room.scans[:3], cache=cache)
    assert len(local.placed) > 1
    assert remote.to_json()["scans"] == local.to_json()["scans"]


def test_another_rooms_scans_are_a_group_apart_even_if_they_come_first(room, other_room, cache):
    result = regpipe.align([*other_room.scans, *room.scans], cache=cache)
    assert result.placed == [2, 3, 4, 5, 6, 7]
    assert room.error(result.transforms[2:]) < TOLERANCE
    for scan in result.scans[:2]:
        assert scan.transform is None
        assert "separate group of 2" in scan.reason
    assert other_room.error([scan.group_transform for scan in result.scans[:2]]) < TOLERANCE


@pytest.mark.parametrize(("factor", "word"), [(1000, "larger"), (0.001, "smaller")])
def test_a_scan_in_other_units_is_left_out(room, cache, factor, word):
    result = regpipe.align([factor * room.scans[0], *room.scans], cache=cache)
    assert result.placed == [1, 2, 3, 4, 5, 6]
    assert word in result.scans[0].reason


def test_copies_share_a_pose(room, cache):
    result = regpipe.align([*room.scans, room.scans[2]], cache=cache)
    assert room.error(result.transforms[:-1]) < TOLERANCE
    assert rms_distance(result.transforms[-1], result.transforms[2], room.scans[2]) < 0.005


def test_two_scans_at_map_coordinates(sample):
    shift = rigid(np.eye(3), np.array([500_000.0, 5_400_000.0, 300.0]))
    source, target = sample.source + shift[:3, 3], sample.target + shift[:3, 3]
    found = regpipe.align([target, source]).transforms[1]
    assert rms_distance(found, shift @ sample.truth @ invert(shift), source) < TOLERANCE


def test_planes_that_slide_are_not_placed_although_their_loops_close():
    rng = np.random.default_rng(0)
    planes = [rng.uniform(-1, 1, (20_000, 3)) * [1, 1, 0.002] for _ in range(3)]
    result = regpipe.align(planes, effort="low")
    assert result.placed == [0]
    assert all(scan.reason for scan in result.scans[1:])


def test_one_scan_is_its_own_frame(room, cache):
    result = regpipe.align(room.scans[:1], cache=cache)
    assert result.complete
    assert np.array_equal(result.transforms, [np.eye(4)])


def test_bad_input_is_named(room):
    with pytest.raises(regpipe.InputError, match="no scans"):
        regpipe.align([])
    with pytest.raises(regpipe.InputError, match=r"scan 1: .*shape"):
        regpipe.align([room.scans[0], np.zeros((50, 2))])
    with pytest.raises(regpipe.InputError, match="voxels of size 1000"):
        regpipe.align(room.scans[:2], voxel_size=1000)


def test_scans_that_share_patches_are_the_most_alike():
    pool = np.random.default_rng(0).normal(size=(1200, 16))
    pool /= np.linalg.norm(pool, axis=1, keepdims=True)
    alike = similarity([pool[:400], pool[600:1000], pool[200:600], pool[800:]], seed=0)
    assert (alike - 2 * np.eye(4)).argmax(axis=1).tolist() == [2, 3, 0, 1]


def test_the_user_cache_drops_only_old_work(tmp_path, monkeypatch):
    monkeypatch.setattr("regpipe.alignment.cache.user_cache_path", lambda name: tmp_path)
    (folder := user_cache() / "key").mkdir()
    for name in ("old", "new"):
        (folder / name).touch()
    os.utime(folder / "old", (0, 0))
    user_cache()
    assert [file.name for file in folder.iterdir()] == ["new"]


def test_joins_are_scored_by_the_stored_calibration(room, cache, monkeypatch):
    assert len(regpipe.align(room.scans[:3], cache=cache).placed) > 1
    stern = {"weights": np.zeros(4), "bias": np.array(-10.0)}
    monkeypatch.setattr("regpipe.alignment.joins.load_calibration", lambda *_: stern)
    assert regpipe.align(room.scans[:3], cache=cache).placed == [0]


def test_copies_count_once(room, other_room, cache, tmp_path):
    stranger = other_room.scans[0]
    write_points(tmp_path / "copy.npy", stranger)
    once = regpipe.align([stranger, *room.scans], cache=cache)
    often = regpipe.align(
        [stranger, *room.scans, tmp_path / "copy.npy", *[stranger] * 6], cache=cache
    )
    assert often.placed == [1, 2, 3, 4, 5, 6]
    assert often.to_json()["scans"][:7] == once.to_json()["scans"]
    assert {scan.group for scan in often.scans[7:]} == {often.scans[0].group}
    assert sum(pair.searched for pair in often.pairs) == sum(pair.searched for pair in once.pairs)


def test_stretches_of_one_staircase_are_not_placed():
    case = simulate_case("stairs", 2)
    placed = transform_points(case.poses[0], case.source)
    scans = [case.source[::2], case.target[::2], placed[1::2], case.target[1::2, [1, 2, 0]]]
    assert len({scan.group for scan in regpipe.align(scans).scans}) == 4
