"""What is known of the scans' poses beforehand: `init`, `fixed`, and what their files store."""

import operator
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regpipe.alignment.inputs import is_path
from regpipe.errors import InputError
from regpipe.geometry.transforms import nearest_rigid
from regpipe.io.matrix import check_matrix
from regpipe.io.stations import StationPath
from regpipe.io.trajectories import read_trajectory
from regpipe.pipeline.graph import ROUGH
from regpipe.pipeline.search.poses import SAME_POSE

STORED = "stored"

Transforms = Mapping[int, np.ndarray]  # by scan, from its file's frame into one frame


class Starts(NamedTuple):
    frames: Sequence[Transforms] = ()  # each has some scans' poses relative to each other
    is_init: bool = False  # whether the user gave them
    fixed: Sequence[int] = ()

    @property
    def reach(self) -> float:
        """Voxels that the poses may be off. A file's are taken only for a registration."""
        return ROUGH if self.is_init else SAME_POSE

    def of(self, scan: int) -> np.ndarray:
        return next((frame[scan] for frame in self.frames if scan in frame), np.eye(4))


def _stored_frames(sources: Sequence[Any]) -> list[Transforms]:
    """Each file's registered stations. Stations that share one position are not registered."""
    files: dict[str, dict[int, tuple[float, ...]]] = {}
    for scan, source in enumerate(sources):
        if isinstance(source, StationPath) and source.pose is not None:
            files.setdefault(os.fspath(source), {})[scan] = tuple(source.pose[:3, 3])
    frames = []
    for positions in files.values():
        counts = Counter(positions.values())
        frames.append({scan: np.eye(4) for scan, at in positions.items() if counts[at] == 1})
    return [frame for frame in frames if len(frame) > 1]


def _given(init: Any, count: int) -> Transforms:
    if isinstance(init, str) and init == STORED:
        return {scan: np.eye(4) for scan in range(count)}
    if is_path(init):
        poses = read_trajectory(init, count)
    elif len(init := list(init)) == count:
        known = {scan: pose for scan, pose in enumerate(init) if pose is not None}
        poses = {scan: check_matrix(pose, f"init[{scan}]") for scan, pose in known.items()}
    else:
        raise InputError(f"init has {len(init):,} poses for {count:,} scans; it needs one for each")
    # A rotation that was saved with few digits would stretch a chain of poses.
    return {scan: nearest_rigid(m) for scan, m in poses.items()}


def _is_same(first: Any, second: Any) -> bool:
    are_paths = is_path(first) and is_path(second)
    return os.path.realpath(first) == os.path.realpath(second) if are_paths else first is second


def _is_index(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def with_fixed(scans: Sequence[Any], fixed: Iterable[Any]) -> list[Any]:
    """The scans, and after them any fixed ones that are not among them."""
    every = list(scans)
    for one in fixed:
        every += [one] * (not _is_index(one) and not any(_is_same(one, s) for s in every))
    return every


def _indices(fixed: Any, sources: Sequence[Any]) -> list[int]:
    if not _is_index(fixed):
        return [scan for scan, source in enumerate(sources) if _is_same(fixed, source)]
    if not 0 <= fixed < len(sources):
        raise InputError(f"fixed: there is no scan {fixed}; they are 0 to {len(sources) - 1}")
    return [operator.index(fixed)]


def find_starts(sources: Sequence[Any], init: Any, fixed: Iterable[Any]) -> Starts:
    held = sorted({scan for one in fixed for scan in _indices(one, sources)})
    if init is None:
        return Starts(_stored_frames(sources), False, held)
    return Starts([_given(init, len(sources))], True, held)
