import csv
import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client

from regpipe.api import pipeline_config
from regpipe.commands import main
from regpipe.datasets.benchmark_sets import find_benchmark
from regpipe.datasets.logs import read_log, write_log
from regpipe.datasets.simulator import simulate
from regpipe.evaluation.benchmark import run_benchmark
from regpipe.geometry.transforms import invert, transform_points
from regpipe.io import Cloud, write_cloud, write_points
from regpipe.jobs.batch import Batch
from regpipe.jobs.tasks import Fragment
from regpipe.jobs.workers import DaskWorkers

ROOT = Path(__file__).parents[2]
OPTIONS = ["--rotated", "--keypoints", "400,200", "--effort", "low"]
VIEWS = 4


def benchmark(*arguments):
    return CliRunner().invoke(main, ["benchmark", *map(str, arguments)], catch_exceptions=False)


def read_rows(folder):
    """Without the times, which no two runs share."""
    with (folder / "pairs.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [{key: row[key] for key in row if not key.endswith("seconds")} for row in rows]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("room", "room-evaluation"):
        (folder / name).mkdir()
    views = simulate("room", 0, VIEWS)
    for number, view in enumerate(views):
        write_points(folder / f"room/cloud_bin_{number}.ply", view.points)
    poses = {
        (i, j): invert(views[i].pose) @ views[j].pose for i, j in combinations(range(VIEWS), 2)
    }
    write_log(folder / "room-evaluation/gt.log", poses, VIEWS)
    information = dict.fromkeys(poses, np.diag([1.0, 1, 1, 9, 9, 9])) | {(0, 3): np.zeros((6, 6))}
    write_log(folder / "room-evaluation/gt.info", information, VIEWS)
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    result = benchmark(data, *OPTIONS, "--workers", 2, "-o", output, "--json")
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout) == json.loads((output / "summary.json").read_text())
    return output


def test_a_run_saves_its_figures_and_what_they_depend_on(run):
    summary = json.loads(benchmark(run, "--show", "--json").stdout)
    assert [summary[name] for name in ("pairs", "scored_pairs", "unscored_pairs")] == [6, 2, 1]
    assert summary["pose_recall"] >= 0.5
    assert summary["feature_match_recall"] >= 0.5
    assert list(summary["keypoints"]) == ["400", "200"]
    assert len(summary["weights_sha256"]) == 64
    assert summary["versions"]["numpy"] == np.__version__
    assert pipeline_config(run / "config.yaml") == pipeline_config(effort="low")
    assert len(list(run.glob("cache/*/*.npz"))) == VIEWS
    assert (run / "recall.png").read_bytes().startswith(b"\x89PNG")
    assert benchmark(run, "--show").stdout == (run / "tables.md").read_text()
    assert "cloud_bin_3.ply to cloud_bin_0.ply" in (run / "tables.md").read_text()


def test_a_rotated_runs_own_log_scores_the_same(data, run, tmp_path):
    assert benchmark(data, "--poses", run, "-o", tmp_path).exit_code == 0
    for ran, scored in zip(read_rows(run), read_rows(tmp_path), strict=True):
        assert (ran["rmse"], ran["right"]) == (scored["rmse"], scored["right"])


@pytest.mark.parametrize(
    ("change", "recall", "errors"),
    [
        (lambda log: log, 1, 0),
        (lambda log: {ends: invert(pose) for ends, pose in log.items()}, 0, 0),
        (lambda log: dict.fromkeys(log, np.eye(4)), 0, 0),
        (lambda log: {(0, 2): log[0, 2], (1, 3): log[1, 3] * np.nan}, 0.5, 5),
    ],
)
def test_other_methods_poses(data, tmp_path, monkeypatch, change, recall, errors):
    monkeypatch.chdir(tmp_path)
    Path("poses/room").mkdir(parents=True)
    write_log(Path("poses/room/est.log"), change(read_log(data / "room-evaluation/gt.log")), VIEWS)
    summary = json.loads(benchmark(data, "--poses", "poses", "--json").stdout)
    assert (summary["registration_recall"], summary["error_pairs"]) == (recall, errors)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


def test_a_killed_run_resumes_with_the_same_figures(data, run, tmp_path):
    arguments = [data, *OPTIONS, "--workers", "1", "-o", tmp_path]
    with subprocess.Popen([sys.executable, ROOT / "cli.py", "benchmark", *arguments]) as process:
        wait_for(lambda: len(list(tmp_path.glob("cache/*/[!.]*.json"))) >= 2, process)
        process.kill()
    assert not (tmp_path / "summary.json").exists()
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.glob("cache/*/[!.]*.json")}
    assert benchmark(*arguments).exit_code == 0
    assert read_rows(tmp_path) == read_rows(run)
    assert kept == {file: file.stat().st_mtime_ns for file in kept}


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process of its own: the address, and the workers."""
    file = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_dask_agrees_with_a_local_run_when_a_worker_is_killed(data, run, cluster, tmp_path):
    address, workers = cluster

    def kill_one(items, total, title):
        for item in items:
            workers[0].kill()
            yield item

    with closing(DaskWorkers(address)) as pool:
        batch = Batch(pipeline_config(effort="low"), tmp_path / "cache", pool, kill_one)
        run_benchmark(find_benchmark(data), batch, rotated=True)
    assert [worker.poll() is None for worker in workers] == [False, True]
    # The poses come from the cache, and the last worker describes and matches.
    arguments = ["--cluster", address, "--cache", tmp_path / "cache", "-o", tmp_path / "out"]
    assert benchmark(data, *OPTIONS, *arguments).exit_code == 0
    assert read_rows(tmp_path / "out") == read_rows(run)


def test_a_users_list_with_a_bad_scan_and_odd_names(sample, tmp_path):
    shutil.copy(sample.files[0], tmp_path / "=1+1.ply")
    (tmp_path / "bad.ply").write_bytes(sample.files[0].read_bytes()[:5000])
    table = tmp_path / "[red]site.csv"
    table.write_text(f"source,target\nbad.ply,=1+1.ply\n=1+1.ply,{sample.files[1]}\n")
    result = benchmark(table, "--workers", 1, "-o", tmp_path / "out")
    assert result.exit_code == 3
    assert "| [red]site " in result.stdout
    bad, good = read_rows(tmp_path / "out")
    assert "cut off" in bad["error"]
    assert (good["source"], good["verdict"], good["right"]) == ("'=1+1.ply", "aligned", "")
    estimate = read_log(tmp_path / "out/[red]site/est.log")[2, 1]
    np.testing.assert_allclose(estimate, sample.truth, atol=0.05)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--split", "3dlomatch"], 1, "expected 3DLoMatch/SCENE/gt.log"),
        (["--poses", "absent"], 1, "est.log: no such file"),
        (["--poses", "absent", "--rotated"], 2, "--rotated has no effect"),
        (["--poses", "poses", "-o", "poses"], 2, "would overwrite"),
        (["--keypoints", "5,000"], 2, "such as 5000"),
        (["--weights", "absent"], 1, "no such weights"),
        (["--show"], 1, "summary.json: no such file"),
        (["-o", "."], 1, "holds other files"),
    ],
)
def test_refusals(data, tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").touch()
    result = benchmark(data, *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr


def test_the_comparison_script(data, tmp_path):
    options = ["--method", "regpipe-low", "--method", "open3d", "--poses", "random", "--every", "2"]
    command = [sys.executable, ROOT / "benchmarks/compare.py", data, *options, "-o", tmp_path]
    table = subprocess.check_output(command, text=True)
    assert table == (tmp_path / "compare.md").read_text()
    results = json.loads((tmp_path / "compare.json").read_text())["results"]
    assert [(row["method"], row["pairs"]) for row in results] == [("regpipe-low", 1), ("open3d", 1)]


@pytest.mark.parametrize("motion", ["level", "planar", "shift"])
def test_a_random_pose_obeys_the_motion_and_keeps_the_colours(tmp_path, motion):
    points = np.random.default_rng(0).normal(size=(50, 3))
    write_cloud(tmp_path / "a.ply", Cloud(points, {"intensity": np.arange(50, dtype="f4")}))
    contents, pose = Fragment.of(tmp_path / "a.ply", 0).load(motion)
    assert pose[2, 2] == 1
    assert (pose[2, 3] == 0, pose[0, 0] == 1) == (motion == "planar", motion == "shift")
    np.testing.assert_allclose(contents.points, transform_points(pose, points), atol=1e-5)
    assert contents.intensity.tolist() == list(range(50))
