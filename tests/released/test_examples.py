"""The Python examples of 0.1.0's manual, word for word."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import regpipe


@pytest.fixture
def example(stored, sample):
    """Runs an example. Those of one page share their variables."""
    (stored / "data").mkdir()
    for file in sample.files:
        shutil.copy(file, stored / "data")
    names = {}

    def execute(name):
        exec(Path(f"examples/{name}.txt").read_text("utf-8"), names)
        return names

    return execute


def assert_aligned(result, sample):
    assert result.verdict == regpipe.Verdict.ALIGNED
    np.testing.assert_allclose(result.transform, sample.truth, atol=0.02)


def test_the_readme(example, sample):
    assert_aligned(example("readme-1")["result"], sample)


def test_the_api_page(example, sample):
    names = example("api-1")
    assert_aligned(names["result"], sample)
    moved = sample.source @ sample.truth[:3, :3].T + sample.truth[:3, 3]
    np.testing.assert_allclose(names["moved"], moved, atol=0.03)

    from_file, from_array = example("api-2")["results"]
    assert_aligned(from_file, sample)
    assert_aligned(from_array, sample)
    keypoints = set(map(tuple, names["features"].keypoints))
    assert len(keypoints) == 500 and keypoints <= set(map(tuple, sample.target))

    np.testing.assert_allclose(example("api-3")["result"].transform, sample.truth, atol=0.02)


def test_the_aligning_page(example, sample):
    first, second = example("aligning-1")["result"].scans
    np.testing.assert_allclose(
        np.linalg.inv(second.transform) @ first.transform, sample.truth, atol=0.02
    )
    placed = [
        points @ scan.transform[:3, :3].T + scan.transform[:3, 3]
        for points, scan in [(sample.source, first), (sample.target, second)]
    ]
    np.testing.assert_allclose(regpipe.read_points("merged.ply"), np.vstack(placed), atol=1e-6)


def test_the_reports_page(example, sample, monkeypatch):
    reported, write_report = [], regpipe.write_report

    def noting(path, source, target, result):
        reported.append(result)
        write_report(path, source, target, result)

    monkeypatch.setitem(vars(regpipe), "write_report", noting)
    example("reports-1")
    assert_aligned(reported[0], sample)
    assert "scan_a.ply" in Path("r.html").read_text("utf-8")
