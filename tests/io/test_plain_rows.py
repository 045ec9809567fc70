import numpy as np
import pytest

from regpipe.io import read_points, write_points
from regpipe.io.plain_rows import parse_plain

POINTS = np.random.default_rng(0).normal(size=(3000, 3)) * [1e-7, 1, 1e7]
DTYPE = np.dtype("f8,f8,f8,U1")


def lines(delimiter=" ", end="\n"):
    return [delimiter.join(map(repr, [*row, 7])) + end for row in POINTS.tolist()]


@pytest.mark.parametrize(
    ("delimiter", "end"), [(None, "\n"), (None, " \n"), (None, " \r\n"), (",", "\r\n")]
)
@pytest.mark.parametrize("kind", [str, str.encode])
def test_numbers_are_exact(delimiter, end, kind):
    rows = parse_plain(list(map(kind, lines(delimiter or " ", end))), DTYPE, delimiter)
    np.testing.assert_array_equal(rows[["f0", "f1", "f2"]].tolist(), POINTS)


@pytest.mark.parametrize(
    "line", ["1 2 3\n", "1 2 3 \n", "1  2 3\n", "1 2 3 4 5\n", "1 2 x 4\n", "\n", '"1" 2 3 4\n']
)
def test_an_irregular_line_is_left_to_the_careful_reader(line):
    assert parse_plain([*lines(), line, *lines()], DTYPE, None) is None


@pytest.mark.parametrize("suffix", [".xyz", ".csv", ".pts"])
def test_long_files_round_trip(tmp_path, suffix):
    points = np.tile(POINTS / [1e-7, 1, 1e7], (10, 1))
    write_points(tmp_path / f"long{suffix}", points)
    np.testing.assert_array_equal(read_points(tmp_path / f"long{suffix}"), points)
