"""ETH and KITTI, and the comparison of two runs."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

from regpipe import InputError
from regpipe.commands import main
from regpipe.datasets.benchmark_sets import find_benchmark
from regpipe.datasets.fragments import read_fragment
from regpipe.datasets.logs import write_log
from regpipe.geometry.transforms import invert, rigid, transform_points
from regpipe.io import write_points

WORLD = np.random.default_rng(0).uniform(-20, 20, (50, 3))


def benchmark(*arguments):
    return CliRunner().invoke(main, ["benchmark", *map(str, arguments)], catch_exceptions=False)


def turn(degrees, shift=(0, 0, 0)):
    return rigid(Rotation.from_euler("y", degrees, degrees=True).as_matrix(), np.array(shift))


def test_kitti_pairs_lie_just_under_ten_metres_apart(tmp_path):
    to_camera = rigid(np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]), np.array([0, -0.1, -0.3]))
    cameras = np.array([turn(5 * frame, (0, 0, 3 * frame)) for frame in range(10)])
    (tmp_path / "poses").mkdir()
    for name in ("00", "09"):
        home = tmp_path / "sequences" / name
        (home / "velodyne").mkdir(parents=True)
        np.savetxt(tmp_path / f"poses/{name}.txt", cameras[:, :3].reshape(-1, 12))
        (home / "calib.txt").write_text(f"P0: 1\nTr: {' '.join(map(str, to_camera[:3].flat))}\n")
        for frame, camera in enumerate(cameras):
            points = transform_points(invert(camera @ to_camera), WORLD)
            np.c_[points, np.full(50, 0.5)].astype("f4").tofile(home / f"velodyne/{frame:06}.bin")
    (scene,) = find_benchmark(tmp_path)
    assert (scene.name, scene.limits) == ("09", (5, 2))
    assert [(pair.source, pair.target) for pair in scene.pairs] == [(0, 3), (4, 7)]
    moved = transform_points(scene.pairs[1].reference, read_fragment(scene.file(4)))
    np.testing.assert_allclose(moved, read_fragment(scene.file(7)), atol=1e-4)
    (tmp_path / "sequences/00/calib.txt").write_text("P0: 1\n")
    with pytest.raises(InputError, match="a line Tr:"):
        find_benchmark(tmp_path, scenes=["00"])


def test_eth_is_scored_by_pose_and_two_runs_are_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("regpipe.report.recall_plots.Figure.savefig", lambda *_: None)
    ends = [(0, 1), (0, 2), (1, 2), (2, 3)]
    logs = {"eth": [0, 0, 0, 0], "new": [0, 1, 0, 3], "old": [0, 3, 3, 3]}
    for name, degrees in logs.items():
        (tmp_path / name / "wood").mkdir(parents=True)
        log = tmp_path / name / "wood" / ("gt.log" if name == "eth" else "est.log")
        write_log(log, dict(zip(ends, map(turn, degrees), strict=True)), 4)
    for number in range(4):
        write_points(tmp_path / f"eth/wood/Hokuyo_{number}.ply", WORLD)
    shown = benchmark("eth", "--poses", "new", "-o", "run").stdout
    assert "95 % intervals overall: RR 30.1 to 95.4" in shown
    assert "within 2 degrees and 0.3 m" in shown
    benchmark("eth/wood", "--poses", "old", "-o", "baseline")
    compared = json.loads(benchmark("run", "--against", "baseline", "--json").stdout)
    recall = compared["figures"]["registration_recall"]
    assert [recall[key] for key in ("run", "baseline", "p_value", "worse")] == [0.75, 0.25, 0.5, []]
    text = benchmark("run", "--against", "baseline").stdout
    assert "wood, Hokuyo_2.ply to Hokuyo_0.ply: registered by the run only" in text
    (tmp_path / "run/pairs.csv").write_text("scene,source,target\n")
    assert "no scored pair in common" in benchmark("run", "--against", "baseline").stderr
