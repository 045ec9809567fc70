import json

import h5py
import numpy as np
import pytest

from regpipe import InputError
from regpipe.io import write_cloud
from regpipe.shapes.data.batches import AugmentationConfig, Batch, ShapeBatches, augment, rsmix
from regpipe.shapes.data.layouts import load_shapes
from regpipe.shapes.data.request import Request
from regpipe.shapes.data.shape_set import TO_Y_UP, fair_sample, in_unit_ball
from regpipe.shapes.metrics import normal_errors, part_iou

POINTS = np.random.default_rng(0).normal(size=(3, 40, 3))
NORMALS = POINTS / np.linalg.norm(POINTS, axis=2, keepdims=True)


def load(folder, task="classifier", split="train", **options):
    return load_shapes(folder, Request(task, split, 32, **options))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def table(path, *columns, delimiter=" "):
    write(path, "")
    np.savetxt(path, np.column_stack(columns), delimiter=delimiter)


def hdf5(path, **arrays):
    write(path, "")
    with h5py.File(path, "w") as file:
        file.update(arrays)


def test_modelnet_hdf5_one_folder_down(tmp_path):
    folder = tmp_path / "modelnet40_ply_hdf5_2048"
    write(folder / "shape_names.txt", "bed\r\ncar\r\n")
    for name in ("train0", "train1"):
        hdf5(folder / f"ply_data_{name}.h5", data=POINTS, label=[[1], [0], [1]], normal=NORMALS)
    hdf5(folder / "ply_data_test0.h5", data=POINTS[:1], label=[[1]])
    shapes = load(tmp_path)
    assert (shapes.classes, shapes.labels.tolist()) == (("bed", "car"), [1, 0, 1] * 2)
    np.testing.assert_allclose(shapes.points[:3], in_unit_ball(POINTS), atol=1e-6)
    np.testing.assert_allclose(load(folder, "normals").targets[:3], NORMALS, atol=1e-6)
    assert load(folder, only=("car",)).labels.tolist() == [0] * 4
    with pytest.raises(InputError, match="no 'normal' array"):
        load(folder, "normals", "test")
    with pytest.raises(InputError, match=r"has no parts.*ShapeNetPart"):
        load(folder, "segmenter")
    with pytest.raises(InputError, match="did you mean 'car'"):
        load(folder, only=("cars",))
    write(folder / "ply_data_train1.h5", "cut off")
    with pytest.raises(InputError, match=r"train1\.h5: cannot be read"):
        load(folder)


def test_scanobjectnn_takes_the_hardest_variant(tmp_path):
    stem = tmp_path / "h5_files" / "main_split" / "training_objectdataset"
    hdf5(stem.with_suffix(".h5"), data=POINTS[:1], label=[0])
    hdf5(stem.with_name(f"{stem.name}_augmentedrot_scale75.h5"), data=POINTS, label=[4, 14, 0])
    shapes = load(tmp_path)
    assert [shapes.classes[label] for label in shapes.labels] == ["chair", "toilet", "bag"]


def test_normal_resampled(tmp_path):
    write(tmp_path / "modelnet40_shape_names.txt", "bed\nnight_stand\n")
    write(tmp_path / "modelnet40_train.txt", "night_stand_0001\n")
    write(tmp_path / "modelnet40_test.txt", "bed_0002\n")
    table(tmp_path / "night_stand/night_stand_0001.txt", POINTS[0], NORMALS[0], delimiter=",")
    shapes = load(tmp_path, "normals")
    assert shapes.labels.tolist() == [1]
    np.testing.assert_allclose(shapes.targets[0], NORMALS[0], atol=1e-6)
    with pytest.raises(InputError, match=r"bed_0002\.txt: no such file"):
        load(tmp_path, split="test")


def test_modelnet_off_is_sampled_and_stood_upright(tmp_path):
    wall = "OFF4 2 0\n0 0 0\n1 0 0\n1 0 9\n0 0 9\n3 0 1 2\n3 0 2 3\n"  # the release's fused header
    write(tmp_path / "door" / "train" / "door_0001.off", wall)
    write(tmp_path / "__MACOSX" / "train" / "x.off", "")
    shapes = load(tmp_path)
    assert shapes.classes == ("door",)
    assert len(np.unique(shapes.points[0], axis=0)) == 64
    assert np.ptp(shapes.points[0], axis=0).argsort().tolist() == [2, 0, 1]


@pytest.mark.parametrize("with_normals", [False, True])
def test_both_shapenet_releases(tmp_path, with_normals):
    write(tmp_path / "synsetoffset2category.txt", "Car\t02958343\n")
    parts = np.digitize(POINTS[0, :, 0], [-0.5, 0, 0.5])
    for split in ("train", "val", "test"):
        listed = json.dumps([f"shape_data/02958343/{split}"])
        write(tmp_path / "train_test_split" / f"shuffled_{split}_file_list.json", listed)
        if with_normals:
            table(tmp_path / f"02958343/{split}.txt", POINTS[0], NORMALS[0], parts + 8)
        else:
            table(tmp_path / f"02958343/points/{split}.pts", POINTS[0])
            table(tmp_path / f"02958343/points_label/{split}.seg", parts + 1)
    shapes = load(tmp_path, "segmenter")
    assert (shapes.labels.tolist(), sum(shapes.parts)) == ([3, 3], 50)
    assert shapes.targets[0, shapes.points[0, :, 0].argsort()].tolist() == sorted(parts)
    assert load(tmp_path, "segmenter", "test", only=("Car",)).parts == (4,)


def test_own_folders(toy_data, toy, tmp_path):
    train, test = (load(toy_data, "segmenter", split) for split in ("train", "test"))
    assert (len(train), len(test), train.parts) == (24, 6, (2, 2))
    assert ((train.points[..., 1] > 0) == train.targets).mean() > 0.9
    rest, held_out = train.split(0.25)
    assert (len(rest), held_out.labels.tolist()) == (18, [0, 0, 0, 1, 1, 1])
    cloud = toy("tall", 0)
    cloud.fields.clear()
    write(tmp_path / "train" / "mug" / "notes.md", "")
    write_cloud(tmp_path / "train" / "mug" / "a.xyz", cloud)
    assert load(tmp_path).classes == ("mug",)
    for task, cause in (("segmenter", "field 'label'"), ("normals", "no normals")):
        with pytest.raises(InputError, match=cause):
            load(tmp_path, task)
    with pytest.raises(InputError, match="no test shapes"):
        load(tmp_path, split="test")


def test_a_wrong_folder_shows_the_layouts(tmp_path):
    with pytest.raises(InputError, match=r"holds no shapes.*ply_data_.*CLASS/\*\.ply"):
        load(tmp_path)


def test_every_up_axis_is_a_rotation_to_y():
    for name, turn in TO_Y_UP.items():
        up = np.eye(3)["xyz".index(name[-1])] * (-1 if "-" in name else 1)
        assert (up @ turn).tolist() == [0, 1, 0]
        assert np.linalg.det(turn) == pytest.approx(1)


def test_a_fair_sample_ignores_strays_gaps_and_density():
    rng = np.random.default_rng(0)
    even, dense = rng.random((5000, 3)), rng.random((20000, 3)) * 0.01
    points = np.vstack([even, dense, [[1e4, 0, 0], [np.nan] * 3]])
    kept = fair_sample(points, 256, "cloud")
    assert sorted(kept) == list(range(25000))
    assert (kept[:256] < 5000).mean() > 0.95


def test_augmented_normals_stay_normal_to_the_surface():
    normals = np.repeat(NORMALS[:, :1], 40, axis=1)
    planes = POINTS - normals * (POINTS * normals).sum(2, keepdims=True)
    config = AugmentationConfig(stretch=2, mirror=True, rotation="any")
    points, _, turned = augment(Batch(planes, [0] * 3, normals), config, np.random.default_rng(0))
    assert np.abs(turned - normals).max() > 0.5
    np.testing.assert_allclose(((points - points[:, :1]) * turned).sum(2), 0, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(turned, axis=2), 1, atol=1e-5)


def test_rsmix_mixes_labels_by_the_share_of_points():
    points = in_unit_ball(np.random.default_rng(0).random((8, 500, 3)))
    mixed = rsmix(Batch(points, np.arange(8), np.eye(8)), np.random.default_rng(1))
    shares, foreign = (mixed.points != points).any(2).mean(1), 1 - mixed.targets.diagonal()
    assert 0.02 < foreign.max() <= 0.5
    np.testing.assert_allclose(foreign[foreign > 0], shares[foreign > 0], atol=0.01)
    np.testing.assert_allclose(mixed.targets.sum(1), 1)


def test_a_pass_has_each_shape_once(toy_data):
    batches = ShapeBatches(load(toy_data), 32, 4, AugmentationConfig(), 0)
    labels = np.concatenate([batches[index].labels for index in range(2 * len(batches))])
    assert labels.reshape(2, -1).sum(1).tolist() == [12, 12]
    assert labels[:24].tolist() != labels[24:].tolist()


def test_metrics_by_hand():
    assert part_iou(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), 3) == pytest.approx(13 / 18)
    errors = normal_errors(np.array([[[0, 0, -1], [0, 0.6, 0.8]]]), np.array([[[0, 0, 1]] * 2]))
    assert errors["unoriented_error"] == pytest.approx(0.1)
    assert errors["oriented_error"] == pytest.approx(1.1)


def test_a_share_of_the_shapes_turns_about_the_vertical():
    points = np.tile(np.eye(3, dtype=np.float32), (400, 1, 1))
    config = AugmentationConfig(stretch=1, rotation="up", rotated_share=0.6, refit=False, shift=0)
    batch = Batch(points, np.zeros(400, int), np.zeros((400, 3), int))
    turned = augment(batch, config, np.random.default_rng(0)).points
    np.testing.assert_allclose(turned[:, 1], points[:, 1], atol=1e-6)
    assert (turned[:, 0, 0] == 1).mean() == pytest.approx(0.4, abs=0.06)
    assert (turned[:, 0, 0] < 0).mean() == pytest.approx(0.3, abs=0.06)
