import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from regpipe.datasets import rgbd
from regpipe.datasets.fragments import read_fragment
from regpipe.datasets.logs import write_log
from regpipe.datasets.releases import find_scenes
from regpipe.errors import InputError
from regpipe.geometry.transforms import invert, random_pose, rigid, transform_points
from regpipe.io import write_matrix, write_points

RNG = np.random.default_rng(0)
WORLD = RNG.uniform(0, [2, 2, 0.05], (3000, 3))
POSES = [random_pose(RNG, 2) for _ in range(4)]
VIEWS = [transform_points(invert(pose), WORLD) for pose in POSES]


def only_pair(folder):
    """Checks that a pickled copy of the scene moves its source onto its target."""
    (scene,) = pickle.loads(pickle.dumps(find_scenes(folder)))
    (pair,) = scene.pairs
    moved = transform_points(pair.transform, scene.load(pair.source))
    np.testing.assert_allclose(moved, scene.load(pair.target), atol=1e-5)
    return scene


def test_fragments_with_a_log(tmp_path):
    for name in ("room", "room-evaluation"):
        (tmp_path / name).mkdir()
    for number in (0, 3):
        write_points(tmp_path / f"room/cloud_bin_{number}.ply", VIEWS[number])
    write_log(tmp_path / "room-evaluation/gt.log", {(0, 3): invert(POSES[0]) @ POSES[3]}, 4)
    assert only_pair(tmp_path).name == "room"


@pytest.mark.parametrize("place", ["room", "room/seq-01"])
def test_predator_pairs_overlap_and_share_a_sequence(tmp_path, place):
    (tmp_path / place).mkdir(parents=True)
    far = rigid(np.eye(3), np.array([1.8, 0, 0])) @ POSES[2]
    poses = [*POSES[:2], far, POSES[3], np.full((4, 4), -np.inf)]
    for number, pose in enumerate(poses):
        stem = tmp_path / place / f"cloud_bin_{number}"
        torch.save(VIEWS[number % 4], f"{stem}.pth")
        header = f"room\t seq-0{1 + (number == 3)}\t 0\t 49"
        np.savetxt(f"{stem}.info.txt", pose, header=header, comments="")
    assert only_pair(tmp_path).name == "room"


@pytest.mark.parametrize("is_archive", [True, False])
@pytest.mark.parametrize("points", [WORLD, np.asfortranarray(WORLD, ">f4")])
def test_both_of_torchs_formats_are_read(tmp_path, is_archive, points):
    path = tmp_path / "a.pth"
    torch.save(points, path, _use_new_zipfile_serialization=is_archive)
    np.testing.assert_array_equal(read_fragment(path), points)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="cut off"):
        read_fragment(path)


def test_no_stored_object_is_built(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save(Toucher(), tmp_path / "a.pth")
    torch.save(np.array([1, None]), tmp_path / "b.pth")
    np.savez(tmp_path / "c.npz", pcd=np.array([Toucher()]))
    for name, cause in {"a.pth": "only a plain", "b.pth": "not floats", "c.npz": "plain"}.items():
        with pytest.raises(InputError, match=cause):
            read_fragment(tmp_path / name)
    assert not (tmp_path / "touched").exists()


def test_fcgf(tmp_path):
    names = [f"7-scenes-chess@seq-01_00{number}.npz" for number in range(2)]
    for name in names:
        np.savez(tmp_path / name, pcd=WORLD, color=WORLD)
    for overlap in ("0.30", "0.50"):
        (tmp_path / f"7-scenes-chess@seq-01-{overlap}.txt").write_text(" ".join([*names, "0.8\n"]))
    scene = only_pair(tmp_path)
    assert (scene.name, scene.sensor_at_origin) == ("7-scenes-chess", False)
    (tmp_path / names[1]).unlink()
    with pytest.raises(InputError, match=r"001\.npz, which is missing"):
        find_scenes(tmp_path)


def test_rgbd_frames_are_fused_once_in_the_first_frames_coordinates(tmp_path, monkeypatch):
    """A camera walks towards a wall 3 m away. Its first pose and some depths are invalid."""
    monkeypatch.setattr(rgbd, "user_cache_path", lambda name: tmp_path / "cache")
    sequence = tmp_path / "data/room/seq-01"
    sequence.mkdir(parents=True)
    np.savetxt(sequence.parent / "camera-intrinsics.txt", [[80, 0, 40], [0, 80, 30], [0, 0, 1]])
    for frame in range(100):
        depths = np.full((60, 80), 3000 - 5 * frame, np.uint16)
        depths[:4], depths[-4:] = 0, 65535
        Image.fromarray(depths).save(sequence / f"frame-{frame:06}.depth.png")
        pose = POSES[0] @ rigid(np.eye(3), np.array([0, 0, 0.005 * frame]))
        write_matrix(sequence / f"frame-{frame:06}.pose.txt", pose if frame else pose - np.inf)
    before = sorted((tmp_path / "data").rglob("*"))
    (scene,) = pickle.loads(pickle.dumps(find_scenes(tmp_path / "data")))
    (pair,) = scene.pairs
    first, second = scene.load(pair.target), scene.load(pair.source)
    np.testing.assert_allclose(first[:, 2], 2.995, atol=1e-5)
    np.testing.assert_allclose(second[:, 2], 2.75, atol=1e-5)
    np.testing.assert_allclose(transform_points(pair.transform, second)[:, 2], 2.995, atol=1e-5)
    np.testing.assert_allclose(first.min(axis=0)[:2], [-1.5, -0.97], atol=0.02)
    monkeypatch.delattr(rgbd, "fuse")
    np.testing.assert_array_equal(find_scenes(tmp_path / "data")[0].load(pair.target), first)
    assert sorted((tmp_path / "data").rglob("*")) == before


def test_a_wrong_folder_is_told_the_layouts(tmp_path):
    with pytest.raises(InputError, match=r"gt\.log.*Predator.*FCGF.*RGB-D"):
        find_scenes(tmp_path)


def test_the_readers_need_neither_open3d_nor_torch():
    code = "import sys, regpipe.datasets.releases; print({'open3d', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
