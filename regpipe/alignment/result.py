"""What an alignment returns, and the files that it can write."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.alignment.inputs import is_path
from regpipe.alignment.quality import Quality
from regpipe.errors import OutputError
from regpipe.io import Cloud, check_destination, check_output, ledger, load_scan
from regpipe.io.atomic import PathLike
from regpipe.io.formats import format_of, open_stream, write_stream
from regpipe.io.merged import Part, merge, with_source_ids
from regpipe.io.stations import StationPath
from regpipe.io.stream import Stream
from regpipe.io.trajectories import GraphEdge, Trajectory, write_g2o, write_trajectory

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Placement:
    source: Any = field(repr=False)  # as it was given
    name: str
    reason: str  # why it is not placed; empty if it is
    group: int  # scans of one group are aligned with each other; 0 is the placed one
    group_transform: np.ndarray  # (4, 4) into the frame of its group's first scan
    basis: str = "pairs"  # of its pose; or "fixed", or "stored" if no pair bears it out

    @property
    def station(self) -> int | None:
        """Its number from 0, if its file has several."""
        return self.source.number if isinstance(self.source, StationPath) else None

    @property
    def transform(self) -> np.ndarray | None:
        """(4, 4) float64 into the shared frame, or None if the scan is not placed."""
        return None if self.group else self.group_transform

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.name if self.station is None else os.fspath(self.source),
            "name": self.name,
            "station": self.station,
            "transform": None if self.group else self.group_transform.tolist(),
            "reason": self.reason,
            "group": self.group,
            "group_transform": self.group_transform.tolist(),
            "basis": self.basis,
        }


class PairOutcome(NamedTuple):
    source: int  # an index into the scans
    target: int
    kept: bool  # whether it is in the pose graph
    searched: bool  # or else refined from the pose that other pairs predicted
    overlap: float  # of the smaller scan
    confidence: float  # of this pair alone
    rmse: float


@dataclass(frozen=True)
class Alignment:
    """Lengths are in the scans' own units."""

    scans: list[Placement]  # in the order given
    pairs: list[PairOutcome] = field(repr=False)
    voxel_size: float
    seconds: float
    stage_seconds: dict[str, float]  # summed over workers
    quality: Quality = field(repr=False)
    reference: int  # the scan that sets the shared frame

    @property
    def transforms(self) -> list[np.ndarray | None]:
        return [scan.transform for scan in self.scans]

    @property
    def placed(self) -> list[int]:
        """The placed scans' indices."""
        return [index for index, scan in enumerate(self.scans) if not scan.group]

    @property
    def complete(self) -> bool:
        return len(self.placed) == len(self.scans)

    @property
    def other_groups(self) -> list[int]:
        """The numbers of the groups of several scans that are not placed."""
        sizes = Counter(scan.group for scan in self.scans if scan.group)
        return sorted(group for group, size in sizes.items() if size > 1)

    def to_json(self) -> dict[str, Any]:
        scans = [
            scan.to_json() | {"uncertainty": length, "passed": self.quality.passes(length)}
            for scan, length in zip(self.scans, self.quality.uncertainties, strict=True)
        ]
        return {
            "format_version": FORMAT_VERSION,
            "scans": scans,
            "reference": self.reference,
            "pairs": [pair._asdict() for pair in self.pairs],
            "voxel_size": self.voxel_size,
            "seconds": self.seconds,
            "stage_seconds": self.stage_seconds,
            **self.quality.to_json([scan.name for scan in self.scans]),
        }

    def _files(self) -> list[PathLike]:
        return [scan.source for scan in self.scans if is_path(scan.source)]

    def _poses(self, group: int) -> Trajectory:
        poses = {i: s.group_transform for i, s in enumerate(self.scans) if s.group == group}
        if not poses:
            raise OutputError(f"there is no group {group}")
        return poses

    def _parts(self, group: int) -> list[Part]:
        parts = []
        for index, pose in self._poses(group).items():
            source, name = self.scans[index].source, Path(self.scans[index].name).name
            if isinstance(source, StationPath) and not source.size:
                continue
            stream = open_stream(source) if is_path(source) else Stream.of(Cloud(load_scan(source)))
            parts.append(Part(index, name, stream, pose))
        return parts

    def merged(self, group: int = 0) -> Cloud:
        """Every point of the placed scans, with the files' fields and a `scan_index`."""
        return merge(self._parts(group), reference=self.reference)[0].collect()

    def write_cloud(self, path: PathLike, group: int = 0) -> list[str]:
        """Write the merged cloud. Returns one-line notes on what it could not hold."""
        check_output(path, self._files())
        kind, parts = format_of(path, OutputError), self._parts(group)
        stream, notes = merge(parts, kind.stations > 1, self.reference)
        if kind.module == "las":
            stream = with_source_ids(stream, parts, notes)
        notes = write_stream(path, stream) + notes
        ledger.record(path, "align", self._files())  # so that it is never taken for a scan
        return notes

    def write_trajectory(self, path: PathLike, group: int = 0) -> None:
        """Each placed scan's index and pose: as TUM or KITTI by the extension, or else a .log."""
        check_destination(path, self._files())
        write_trajectory(path, self._poses(group), len(self.scans))

    def write_graph(self, path: PathLike) -> None:
        """The placed scans and their links as g2o."""
        check_destination(path, self._files())
        poses = self._poses(0)
        edges = [
            GraphEdge(link.source, link.target, link.transform, link.information)
            for link in self.quality.links
            if link.source in poses
        ]
        fixed = [index for index, scan in enumerate(self.scans) if scan.basis == "fixed"]
        write_g2o(path, poses, edges, fixed or [self.reference])
