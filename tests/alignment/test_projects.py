"""Tripod stations in one room, with 2 mm of noise."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.datasets.simulator import Sensor, look_at, random_scene, scan
from regpipe.geometry.transforms import invert, rigid, rms_distance, transform_points
from regpipe.io import Cloud, read_cloud, write_cloud
from regpipe.io.cloud import Station
from regpipe.io.stations import StationPath
from regpipe.io.trajectories import read_trajectory

NOISE, LIMIT = 0.002, 0.0005  # metres
PLACES = [(0, 0), (0.9, 0.6), (-0.9, 0.7), (-0.8, -0.6), (0.9, -0.7)]
MAP = rigid(np.eye(3), np.array([500_000.0, 5_400_000.0, 300.0]))


def stations(seed):
    rng, scene = np.random.default_rng(seed), random_scene("room", HELD_OUT_SEED + seed)
    sensor = Sensor(480, 200, 360.0, (-60.0, 70.0), 0.3, 20.0, NOISE, grazing=0.05)
    eyes = [np.array([x, y, rng.uniform(1.5, 1.9)]) for x, y in PLACES]
    poses = [look_at(eye, eye + np.r_[rng.normal(size=2), 0]) for eye in eyes]
    return [scan(scene, sensor, pose, number) for number, pose in enumerate(poses)]


def write_e57(path, clouds, poses):
    about = [
        Station(f"=S{i}", len(c), p) for i, (c, p) in enumerate(zip(clouds, poses, strict=True))
    ]
    points = np.concatenate(list(map(transform_points, poses, clouds, strict=True)))
    write_cloud(path, Cloud(points, stations=about))
    return path


@pytest.fixture(scope="module")
def site():
    views = stations(0)
    clouds, poses = [view.points for view in views], [view.pose for view in views]

    def error(found, truth):
        return max(map(rms_distance, map(np.array, found), truth, clouds, strict=False))

    return SimpleNamespace(clouds=clouds, poses=poses, error=error)


def test_unregistered_stations_of_one_e57_are_placed_and_reported(
    site, cache, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_e57("hall.e57", site.clouds, [np.eye(4)] * 5)
    line = "align hall.e57 -o m.las --trajectory p.tum --graph g.g2o --report q.csv --json"

    def run(tolerance):
        more = ["--cache", str(cache), "--tolerance", tolerance]
        return CliRunner().invoke(main, line.split() + more, catch_exceptions=False)

    outcome, truth = run("0.004"), [invert(site.poses[0]) @ pose for pose in site.poses]
    result = json.loads(outcome.stdout)
    assert (outcome.exit_code, result["passed"], result["unit"]) == (0, True, "metre")
    assert [(s["file"], s["station"]) for s in result["scans"]] == [
        ("hall.e57", i) for i in range(5)
    ]
    assert site.error([s["transform"] for s in result["scans"]], truth) < LIMIT
    assert site.error(read_trajectory("p.tum", 5).values(), truth) < LIMIT
    assert all(0 < s["uncertainty"] < LIMIT for s in result["scans"][1:])
    residuals = [link["residual"] for link in result["links"]]
    assert (len(residuals), residuals) == (10, sorted(residuals, reverse=True))
    assert NOISE / 2 < min(residuals) < max(residuals) < 1.2 * NOISE
    assert all(link["misclosure"] < LIMIT for link in result["links"])
    ids = read_cloud("m.las").fields["point_source_id"]
    assert np.bincount(ids).tolist() == [0, *map(len, site.clouds)]
    assert (tmp_path / "g.g2o").read_text().count("EDGE") == 10

    assert run("0.001").exit_code == 3
    rows = list(csv.DictReader((tmp_path / "q.csv").read_text("utf-8-sig").splitlines()))
    expected = [("project", "fail"), *[("link", "fail")] * 10, *[("scan", "pass")] * 5]
    assert [(row["kind"], row["result"]) for row in rows] == expected
    assert rows[-1]["scan"] == "hall.e57#4 (=S4)"


def test_stored_poses_are_mended_where_wrong_and_kept_where_nothing_fits(site, cache, tmp_path):
    yard = np.random.default_rng(0).uniform(-3, 3, (9, 3))
    stored = [MAP @ pose for pose in site.poses[:3]] + [MAP @ rigid(np.eye(3), np.full(3, 40.0))]
    truth = list(stored)
    stored[0] = stored[0] @ look_at((0.5, 0, 0), (0, 1, 0))
    path = write_e57(tmp_path / "hall.e57", [*site.clouds[:3], yard], stored)
    result = regpipe.align(path, cache=cache, tolerance=0.004)
    assert [one.basis for one in result.scans] == ["pairs"] * 3 + ["stored"]
    assert (result.reference, result.quality.passed) == (1, False)
    found = [t @ pose for t, pose in zip(result.transforms, stored, strict=True)]
    assert site.error(found, truth) < LIMIT


def test_rough_poses_are_refined_and_fixed_scans_stay(site, cache):
    truth = [MAP @ pose for pose in site.poses[:3]]
    init = [truth[0] @ look_at((0.2, 0.1, 0.1), (9, 0.5, 0.2)), truth[1], truth[2]]
    result = regpipe.align(site.clouds[:3], init=init, fixed=[1, 2], motion="level", cache=cache)
    assert site.error(result.transforms, truth) < LIMIT
    np.testing.assert_allclose(result.transforms[1:], truth[1:], rtol=0, atol=1e-12)
    np.testing.assert_allclose(result.transforms[0][2, :3], [0, 0, 1], atol=1e-12)
    with pytest.raises(regpipe.InputError, match="2 poses for 3 scans"):
        regpipe.align(site.clouds[:3], init=init[:2])
    with pytest.raises(regpipe.InputError, match="no scan 3"):
        regpipe.align(site.clouds[:3], fixed=[3])


def test_a_station_of_a_ptx_is_read_alone(tmp_path):
    def station(x, rows):
        header = f"1\n{rows}\n{x} 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n{x} 0 0 1\n"
        return header + "1 2 3 0.5\n" * rows

    (tmp_path / "a.ptx").write_text(station(0, 2) + station(10, 3) + station(20, 1))
    assert read_cloud(StationPath(tmp_path / "a.ptx", 1)).points.tolist() == [[11, 2, 3]] * 3
