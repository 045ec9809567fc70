"""Poses of many scans as Redwood's .log, TUM or KITTI, and a pose graph as g2o."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regpipe.datasets.logs import read_log, write_log
from regpipe.errors import InputError, OutputError
from regpipe.io import poses as quaternions
from regpipe.io.atomic import PathLike, atomic_path
from regpipe.io.decoding import open_text
from regpipe.io.formats import naming
from regpipe.io.guards import check_file
from regpipe.io.matrix import check_matrix
from regpipe.io.stretch import is_rigid

Trajectory = Mapping[int, np.ndarray]  # (4, 4) by scan

_LOG, _TUM, _KITTI = 3, 8, 12  # numbers on a file's first line
_UNIT_SLACK = 0.01  # of a quaternion's length: admits one that was saved with three decimals


class GraphEdge(NamedTuple):
    source: int
    target: int
    transform: np.ndarray  # (4, 4) from the source's frame into the target's
    information: np.ndarray  # (6, 6) of a turn and then a shift, in the source's frame


def read_trajectory(path: PathLike, count: int) -> Trajectory:
    """The poses of up to `count` scans. The format is told from the content."""
    with naming(path):
        check_file(Path(path))
        with open_text(Path(path)) as file:
            lines = (line.partition("#")[0].replace(",", " ").split() for line in file)
            rows = {number: cells for number, cells in enumerate(lines, 1) if cells}
    width = len(next(iter(rows.values()), ()))
    log = read_log(Path(path)) if width == _LOG else {}
    with naming(path):
        if width not in (_LOG, _TUM, _KITTI):
            raise InputError(
                "is no trajectory: a line of TUM has 8 numbers, one of KITTI 12, and a .log starts "
                f"with 3, but its first has {width}"
            )
        poses = _from_log(log, count) if log else _from_table(_table(rows, width), count)
        return {scan: check_matrix(pose, f"scan {scan}'s pose") for scan, pose in poses.items()}


def _table(rows: Mapping[int, list[str]], width: int) -> np.ndarray:
    table = np.empty((len(rows), width))
    for row, (number, cells) in zip(table, rows.items(), strict=True):
        try:
            row[:] = np.array(cells, float).reshape(width)
        except ValueError as error:
            raise InputError(f"line {number} should be {width} numbers") from error
    return table


def _from_log(log: Mapping[tuple[int, int], np.ndarray], count: int) -> Trajectory:
    poses = {first: pose for (first, second), pose in log.items() if first == second}
    if len(poses) < len(log):
        raise InputError("lists pairs of scans; a trajectory's headers are `index index count`")
    if strays := poses.keys() - range(count):
        raise InputError(f"has a pose for scan {max(strays)}, but the scans are 0 to {count - 1}")
    return poses


def _from_table(table: np.ndarray, count: int) -> Trajectory:
    """A line a scan, in order; unless TUM's stamps are scans' numbers, which may leave gaps."""
    is_tum, stamps = table.shape[1] == _TUM, table[:, 0].tolist()
    is_numbered = is_tum and len(set(stamps) & set(range(count))) == len(stamps)
    if not is_numbered and len(table) != count:
        raise InputError(f"has {len(table):,} poses for {count:,} scans; it needs one for each")
    if not is_tum:
        return {i: np.r_[row.reshape(3, 4), np.eye(4)[3:]] for i, row in enumerate(table)}
    if not np.all(np.abs(np.linalg.norm(table[:, 4:], axis=1) - 1) < _UNIT_SLACK):
        raise InputError("a line of TUM is `stamp x y z qx qy qz qw`, with a unit quaternion")
    poses = (quaternions.to_matrix(row[1:4], row[[7, 4, 5, 6]].tolist()) for row in table)
    return dict(zip(map(int, stamps) if is_numbered else range(count), poses, strict=True))


def _seven(pose: np.ndarray) -> list[float]:
    if not is_rigid(pose):
        raise OutputError("TUM and g2o cannot hold a pose that changes units; write a .log")
    position, (w, x, y, z) = quaternions.from_matrix(pose)
    return [*position, x, y, z, w]


def _write_rows(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def has_gaps(path: PathLike) -> bool:
    """Whether a trajectory of that name can leave scans out. KITTI's lines have no numbers."""
    return Path(path).suffix.lower() != ".kitti"


def write_trajectory(path: PathLike, poses: Trajectory, count: int) -> None:
    """As TUM or KITTI if the extension is .tum or .kitti, and else as a .log."""
    if Path(path).suffix.lower() == ".tum":
        _write_rows(path, ([scan, *_seven(pose)] for scan, pose in poses.items()))
    elif has_gaps(path):
        write_log(Path(path), {(scan, scan): pose for scan, pose in poses.items()}, count)
    elif len(poses) == count:
        _write_rows(path, (poses[scan][:3].ravel().tolist() for scan in range(count)))
    else:
        raise OutputError(f"{path}: KITTI needs a pose for every scan; write .tum or .log")


def write_g2o(
    path: PathLike, poses: Trajectory, edges: Iterable[GraphEdge], held: list[int]
) -> None:
    rows: list[list[object]] = [["VERTEX_SE3:QUAT", i, *_seven(pose)] for i, pose in poses.items()]
    # g2o's error is a shift, and then a quaternion's vector part, which is half the turn.
    from_error = np.roll(np.diag([1.0, 1, 1, 2, 2, 2]), 3, axis=0)
    for source, target, transform, information in edges:
        upper = (from_error.T @ information @ from_error)[np.triu_indices(6)]
        rows.append(["EDGE_SE3:QUAT", target, source, *_seven(transform), *upper.tolist()])
    _write_rows(path, [*rows, *(["FIX", scan] for scan in held)])
