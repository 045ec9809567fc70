"""Training on scans whose poses are not known."""

import numpy as np
import pytest

from regpipe import InputError
from regpipe.datasets.logs import write_log
from regpipe.datasets.pair_lists import MATRIX_COLUMNS
from regpipe.datasets.scenes import Pair, Scene
from regpipe.datasets.simulator import simulate
from regpipe.geometry.transforms import invert, random_pose
from regpipe.io import write_points
from regpipe.training import own_scans
from regpipe.training.calibration import usable_data
from regpipe.training.scenes import read_scenes, split_scene


def read(path):
    return read_scenes(path, None, path.parent / "cache", 1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


def test_only_trusted_pairs_are_kept(sample, folder):
    write_points(folder / "1.pcd", sample.target)
    write_points(folder / "2.ply", sample.source)
    write_points(folder / "10.xyz", np.random.default_rng(0).random((60, 3)))
    (scene,) = read(folder)
    (pair,) = scene.pairs
    assert (pair.source, pair.target) == (1, 0)
    np.testing.assert_allclose(pair.transform, sample.truth, atol=0.02)
    assert usable_data(str(folder)) is None


def test_chains_of_two_pairs_become_pairs():
    poses = [random_pose(np.random.default_rng(seed), 1) for seed in range(4)]
    pairs = [Pair(a, b, invert(poses[b]) @ poses[a]) for a, b in ((1, 0), (1, 2), (3, 2))]
    chains = own_scans._chained(pairs)
    assert {(pair.source, pair.target) for pair in chains} == {(2, 0), (3, 1)}
    for pair in chains:
        expected = invert(poses[pair.target]) @ poses[pair.source]
        np.testing.assert_allclose(pair.transform, expected, atol=1e-9)


def test_a_list_keeps_its_poses(sample, folder):
    cells = [*sample.files, *sample.truth.ravel()]
    lines = ["source", "target", *MATRIX_COLUMNS], map(str, cells)
    (folder / "pairs.tsv").write_text("\n".join("\t".join(line) for line in lines))
    for path in (folder, folder / "pairs.tsv"):
        (scene,) = read(path)
        np.testing.assert_allclose(scene.pairs[0].transform, sample.truth)
        np.testing.assert_array_equal(scene.load(scene.pairs[0].source), sample.source)


@pytest.mark.parametrize("log", ["scans/gt.log", "scans-evaluation/gt.log"])
def test_a_trajectory_is_no_list_of_pairs(folder, log):
    views = simulate("object", 0)
    for number, view in enumerate(views):
        write_points(folder / f"cloud_bin_{number}.ply", view.points)
    (folder.parent / log).parent.mkdir(exist_ok=True)
    write_log(folder.parent / log, {(n, n): view.pose for n, view in enumerate(views)}, 2)
    with pytest.raises(InputError, match="trajectory"):
        read_scenes(folder.parent, None, folder / "cache", 1)


def test_folders_with_nothing_to_learn_from_are_refused(sample, folder):
    write_points(folder / "a.ply", sample.source)
    with pytest.raises(InputError, match="two or more scans"):
        read(folder)
    write_points(folder / "copy.ply", sample.source)
    with pytest.raises(InputError, match="no two scans could be aligned"):
        read(folder)


def test_held_out_scans_are_not_trained_on():
    pairs = [Pair(n + gap, n, np.eye(4)) for gap in (1, 2) for n in range(15 - gap)]
    kept, unseen = split_scene(Scene("drive", np.zeros, pairs))
    assert max(pair.source for pair in kept.pairs) == 11
    assert {(pair.source, pair.target) for pair in unseen.pairs} == {(13, 12), (14, 13), (14, 12)}
    with pytest.raises(InputError, match="--validation"):
        split_scene(Scene("drive", np.zeros, pairs[:2]))
