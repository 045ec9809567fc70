import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import regpipe
from regpipe.commands import main
from regpipe.geometry.motion_model import about_z
from regpipe.geometry.transforms import random_pose, rigid, rms_distance, transform_points
from regpipe.io import Cloud
from regpipe.io.cloud import Lists
from regpipe.targets.lists import read_lists

TRUTH = rigid(about_z(0.7), [650_000, 5_240_000, 110])
RECTANGLE = np.array([[0, 0, 0], [40, 0, 0], [40, 25, 0], [0, 25, 0.0]])


def site(count, seed=0):
    return np.random.default_rng(seed).random((count, 3)) * [80, 50, 6]


def surveyed(points, truth=TRUTH):
    noise = np.random.default_rng(1).normal(0, 0.002, points.shape)
    return (transform_points(truth, points) + noise).round(3)


def named(points):
    return Cloud(points, {"name": np.array([f"T{row}" for row in range(len(points))])})


def assert_aligned(result, points, truth=TRUTH):
    assert result.verdict == "aligned", result.reason
    assert rms_distance(result.transform, truth, points) < 0.01


@pytest.mark.parametrize("count", [3, 4, 12])
def test_nameless_targets_are_paired_in_any_order(count):
    points, truth = site(count), random_pose(np.random.default_rng(2), 1e5)
    result = regpipe.register(points, surveyed(points, truth)[::-1])
    assert_aligned(result, points, truth)
    assert [each.partner for each in result.targets] == [str(n) for n in range(count, 0, -1)]


def test_lists_may_share_only_some_targets():
    points = site(40)
    result = regpipe.register(points[:8], surveyed(points)[3:])
    assert_aligned(result, points[:8])
    assert [each.status for each in result.targets] == ["unpaired"] * 3 + ["used"] * 5


@pytest.mark.parametrize("size", [0.08, 3.0])
@pytest.mark.parametrize("listed", [named, Cloud])
def test_a_blunder_is_named_and_left_out(listed, size):
    points = site(6)
    seen = surveyed(points)
    seen[2, 0] += size
    result = regpipe.register(listed(points), listed(seen))
    assert_aligned(result, points)
    (blunder,) = [each for each in result.targets if each.status != "used"]
    assert blunder is result.targets[2] and blunder.status == "blunder"
    assert blunder.offset == pytest.approx((-size, 0, 0), abs=0.01)
    assert result.reason.endswith(f"blunder: {blunder.name}.")


def test_four_flat_targets_cannot_tell_whose_height_is_wrong():
    seen = surveyed(RECTANGLE)
    seen[0, 2] += 0.5
    result = regpipe.register(named(RECTANGLE), named(seen))
    assert result.verdict == "ambiguous" and "which" in result.reason
    level = regpipe.register(named(RECTANGLE), named(seen), motion="level")
    assert_aligned(level, RECTANGLE)


def test_symmetry_is_settled_by_names_a_rough_pose_or_a_distance():
    seen = surveyed(RECTANGLE)
    result = regpipe.register(RECTANGLE, seen)
    assert result.verdict == "ambiguous" and "symmetric" in result.reason
    assert len(result.alternatives) == 4
    assert_aligned(regpipe.register(named(RECTANGLE), named(seen)), RECTANGLE)
    assert_aligned(regpipe.register(RECTANGLE, seen, init=TRUTH), RECTANGLE)
    beyond = regpipe.register(RECTANGLE, seen, within=100)
    assert beyond.verdict == "failed" and "--within" in beyond.reason


def test_a_grid_is_never_aligned():
    grid = np.array([[10.0 * x, 10.0 * y, 0] for x in range(5) for y in range(4)])
    assert regpipe.register(grid[:12], surveyed(grid)).verdict == "ambiguous"


@pytest.mark.parametrize("listed", [named, Cloud])
def test_collinear_targets_hold_only_a_level_motion(listed):
    points = np.outer([0, 10, 25, 47], [0.6, 0.8, 0.01])
    result = regpipe.register(listed(points), listed(surveyed(points)))
    assert result.verdict == "ambiguous" and "collinear" in result.reason
    level = regpipe.register(listed(points), listed(surveyed(points)), motion="level")
    assert_aligned(level, points)
    assert level.transform[2, :3].tolist() == [0, 0, 1]


@pytest.mark.parametrize("listed", [named, Cloud])
def test_a_scale_and_a_mirror_image_are_named(listed):
    points = site(7)
    seen, in_feet = surveyed(points), points / 0.3048
    result = regpipe.register(listed(in_feet), listed(seen))
    assert result.verdict == "failed" and "scaled by 0.304" in result.reason
    scaled = regpipe.register(listed(in_feet), listed(seen), motion="similarity")
    assert scaled.verdict == "aligned" and scaled.scale == pytest.approx(0.3048, rel=1e-3)
    swapped = regpipe.register(listed(points), listed(seen[:, [1, 0, 2]]))
    assert swapped.verdict == "failed" and "northing" in swapped.reason


def test_row_numbers_that_disagree_are_ignored():
    points = site(6)
    result = regpipe.register(named(points), named(np.roll(surveyed(points), 1, axis=0)))
    assert_aligned(result, points)
    assert "ignored" in result.reason


def test_unrelated_lists_fail_and_two_targets_are_refused():
    assert regpipe.register(site(8), site(9, seed=5)).verdict == "failed"
    with pytest.raises(regpipe.InputError, match=r"source: .* at least 3"):
        regpipe.register(site(2), site(5))


def test_a_mesh_or_a_scan_is_no_list(sample):
    mesh = Cloud(RECTANGLE, faces=Lists.from_rows(np.array([[0, 1, 2]])))
    assert read_lists(site(12), mesh) is None
    assert read_lists(site(12), sample.files[1]) is None


def test_the_command_prints_each_residual(tmp_path):
    points = site(5)
    seen = surveyed(points)
    seen[4, 1] += 1
    files = [str(tmp_path / name) for name in ("site.csv", "control.csv")]
    for file, rows, name in zip(files, (points, seen), ("cp{:02}", "CP{}"), strict=True):
        lines = [",".join([name.format(n), *map(str, row)]) for n, row in enumerate(rows)]
        Path(file).write_text("\n".join(["Point,Easting,Northing,Elevation", *lines, ""]))
    outputs = ["-o", str(tmp_path / "moved.csv"), "--report", str(tmp_path / "r.html")]
    outcome = CliRunner().invoke(main, ["register", *files, *outputs])
    assert outcome.exit_code == 0, outcome.output
    (line,) = [line for line in outcome.stdout.splitlines() if line.startswith("cp04")]
    assert line.split()[1] == "CP4" and line.endswith("blunder, left out")
    np.testing.assert_allclose(regpipe.read_points(outputs[1])[:4], seen[:4], atol=0.01)
    values = json.loads(CliRunner().invoke(main, ["register", *files, "--json"]).stdout)
    assert [each["status"] for each in values["targets"]] == ["used"] * 4 + ["blunder"]
