import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import open3d
import pytest
import torch

import regpipe
from regpipe.config import config_text, load_config
from regpipe.geometry.transforms import random_pose, rigid, rms_distance, transform_points
from regpipe.pipeline import keypoints, refine
from regpipe.pipeline.config import PipelineConfig, Stages
from regpipe.pipeline.describe import Features
from regpipe.pipeline.match import best_partners


def error(result, sample):
    return rms_distance(result.transform, sample.truth, sample.source)


@pytest.fixture(scope="module")
def result(sample):
    return regpipe.register(*sample.files)


def test_the_sample_pair(result, sample):
    assert result.verdict is regpipe.Verdict.ALIGNED
    assert result.transform.dtype == np.float64
    assert error(result, sample) < 0.002
    assert 0.4 < result.overlap < 0.8
    assert 0 < result.rmse < result.voxel_size / 2
    assert result.confidence > 0.9
    assert tuple(result.stage_seconds) == Stages._fields
    assert pickle.loads(pickle.dumps(result)).verdict == "aligned"


@pytest.mark.parametrize("seed", range(4))
def test_from_any_pose(sample, seed):
    pose = random_pose(np.random.default_rng(seed), 100)
    result = regpipe.register(transform_points(pose, sample.source), sample.target)
    assert rms_distance(result.transform @ pose, sample.truth, sample.source) < 0.002


def test_every_kind_of_input_gives_the_same_transform(result, sample):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(sample.target))
    frozen = sample.source.copy()
    frozen.flags.writeable = False
    for pair in [(frozen, cloud), (torch.tensor(sample.source), str(sample.files[1]))]:
        np.testing.assert_array_equal(regpipe.register(*pair).transform, result.transform)


def test_threads_and_caches_change_nothing(sample):
    # Mirrored, it cannot be aligned, so every round runs.
    pair = sample.source * [1, 1, -1], sample.target
    expected = regpipe.register(*pair, threads=1, effort="low")
    pipeline = regpipe.Pipeline({"threads": 3, "effort": "low"})
    scans = [pipeline.prepare(points) for points in pair]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: pipeline.register(*scans), range(4)))
    for result in results:
        np.testing.assert_array_equal(result.transform, expected.transform)
        assert result.confidence == expected.confidence


def test_the_callers_state_is_left_alone(sample):
    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist()
        return generators, torch.get_rng_state().tolist(), open3d.utility.get_max_threads()

    def open3d_draw(seed):
        open3d.utility.random.seed(seed)
        regpipe.register(sample.source, sample.target)
        box = open3d.geometry.TriangleMesh.create_box()
        return np.asarray(box.sample_points_uniformly(1).points).tolist()

    before = state()
    assert open3d_draw(1) == open3d_draw(1) != open3d_draw(2)
    assert state() == before


def test_effort_bounds_the_keypoints_of_a_hopeless_pair(result, sample):
    fog = np.random.default_rng(0).normal(size=(20_000, 3))
    low, normal = (regpipe.register(fog, sample.target, effort=e) for e in ("low", "normal"))
    assert result.keypoints < low.keypoints < normal.keypoints
    assert (normal.verdict, normal.confidence < 0.1) == ("failed", True)


def test_a_given_voxel_size(sample):
    result = regpipe.register(*sample.files, voxel_size=0.07)
    assert (result.voxel_size, result.verdict) == (0.07, "aligned")
    for absurd in (1e-9, 1e-4, 0.003, 50):
        result = regpipe.register(*sample.files, voxel_size=absurd)
        assert result.verdict == "failed"
        assert ("below the spacing" in result.reason) == (absurd < 1)


def test_a_rough_pose_is_refined_and_a_wrong_one_is_not_trusted(sample):
    cos, sin = np.cos(0.12), np.sin(0.12)
    nudge = rigid(np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.array([0.1, -0.2, 0.1]))
    result = regpipe.register(*sample.files, init=nudge @ sample.truth)
    assert (result.verdict, error(result, sample) < 0.002) == ("aligned", True)
    lost = regpipe.register(*sample.files, init=rigid(np.eye(3), np.full(3, 50.0)))
    assert lost.verdict == "failed"


@pytest.mark.parametrize(
    "config",
    [
        "fpfh",
        {"keypoints": {"method": "random"}},
        {"keypoints": {"method": "regpipe.pipeline.keypoints:random"}},
        {"estimate": {"method": "ransac"}},
    ],
)
def test_stages_are_swapped_by_config(result, sample, config):
    swapped = regpipe.register(*sample.files, config=config)
    assert error(swapped, sample) < 0.005
    assert swapped.confidence != result.confidence


def test_stages_are_swapped_from_python(sample):
    counts = []

    def counting(surface, count, seed, config):
        counts.append(count)
        return keypoints.random(surface, count, seed, config)

    assert regpipe.register(*sample.files, keypoints=counting).verdict == "aligned"
    assert len(counts) >= 2
    upturned, no_starts = sample.source[:, [1, 2, 0]], {"search": {"starts": 0}}
    assert regpipe.register(upturned, sample.target, config=no_starts).verdict == "aligned"
    lost = regpipe.register(upturned, sample.target, estimate=lambda *_: [], config=no_starts)
    assert lost.verdict == "failed"


def test_without_a_refiner_nothing_is_refined(sample):
    rough = rigid(np.eye(3), np.array([0.1, -0.1, 0.05])) @ sample.truth
    result = regpipe.register(*sample.files, init=rough, config={"refine": {"method": "none"}})
    np.testing.assert_array_equal(result.transform, rough)
    assert result.verdict != "aligned"


@pytest.mark.parametrize(("voxels", "verdict"), [(0.2, "aligned"), (12, "failed")])
def test_a_custom_refiner_has_the_last_word_and_is_judged(sample, voxels, verdict):
    def shifting(source, target, poses, final, config):
        shift = rigid(np.eye(3), final * np.full(3, voxels / np.sqrt(3)))
        return [shift @ pose for pose in refine.icp(source, target, poses, final, config)]

    aligned = transform_points(sample.truth, sample.source)
    result = regpipe.register(aligned, sample.target, refine=shifting)
    moved = rms_distance(result.transform, np.eye(4), aligned)
    assert moved == pytest.approx(voxels * result.voxel_size, rel=0.1)
    assert result.verdict == verdict
    assert verdict != "aligned" or result.uncertainty == pytest.approx(moved, rel=0.2)


def test_a_custom_stage_has_settings_and_lies_in_the_working_directory(
    sample, tmp_path, monkeypatch
):
    (tmp_path / "own_keypoints.py").write_text(
        "def strided(surface, count, seed, config):\n"
        "    return surface.points[:: config.settings['stride']][:count]\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    config = {"keypoints": {"method": "own_keypoints:strided", "settings": {"stride": 60}}}
    features = regpipe.Pipeline(config).register(*sample.files)
    assert 100 < features.keypoints < 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"voxelsize": 1}}, "did you mean 'voxel_size'"),
        ({"config": {"match": {"neighbors": 1}}}, "did you mean 'match.neighbours'"),
        ({"config": {"describe": {"method": "fphf"}}}, "did you mean 'fpfh'"),
        ({"config": {"refine": {"method": "nowhere:icp"}}}, "cannot be imported"),
        ({"config": {"match": {"settings": {"a": 1}}}}, "are for a custom method"),
        ({"config": {"match": 3}}, "match must be a mapping"),
        ({"config": {"seed": "x"}}, "must be of type int"),
        ({"config": "nothing"}, "the presets are"),
        ({"voxel_size": float("nan")}, "voxel_size must be above 0"),
        ({"effort": "max"}, "low, normal, high"),
        ({"keypoint": print}, "did you mean 'keypoints'"),
    ],
)
def test_wrong_settings_are_explained(sample, options, message):
    with pytest.raises(regpipe.ConfigError, match=message):
        regpipe.register(*sample.files, **options)


def test_a_saved_config_reads_back(tmp_path):
    config = load_config(PipelineConfig(), {"voxel_size": "5e-2", "match": {"neighbours": 2}})
    (tmp_path / "saved.yaml").write_text(config_text(config))
    assert load_config(PipelineConfig(), tmp_path / "saved.yaml") == config
    assert config.voxel_size == 0.05


@pytest.mark.parametrize(("width", "compass"), [(32, 16), (33, 0)])
def test_matching_against_brute_force(width, compass):
    rng = np.random.default_rng(0)
    first, second = (
        Features(None, None, rng.random((n, width)), rng.normal(size=(n, 2, compass)), None)
        for n in (70, 45)
    )
    a, b = (f.compasses[:, 0] + 1j * f.compasses[:, 1] for f in (first, second))
    likeness = first.descriptors @ second.descriptors.T + np.abs(a.conj() @ b.T)
    expected = np.hstack([np.argsort(-m, axis=1)[:, :3].T for m in (likeness, likeness.T)])
    np.testing.assert_array_equal(best_partners(first, second, 3)[1], expected)


def test_a_rough_pose_with_a_scale_is_refused(sample):
    with pytest.raises(regpipe.InputError, match="init: is not a rigid transform"):
        regpipe.register(*sample.files, init=np.diag([2.0, 2, 2, 1]))
