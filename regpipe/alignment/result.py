"""What an alignment returns, and the files that it can write."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regpipe.alignment.inputs import is_path
from regpipe.datasets.logs import write_log
from regpipe.errors import OutputError
from regpipe.io import Cloud, check_destination, check_output, ledger, load_scan
from regpipe.io.atomic import PathLike
from regpipe.io.formats import format_of, open_stream, write_stream
from regpipe.io.merged import Part, merge
from regpipe.io.stream import Stream

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Placement:
    source: Any = field(repr=False)  # as it was given
    name: str
    reason: str  # why it is not placed; empty if it is
    group: int  # scans of one group are aligned with each other; 0 is the placed one
    group_transform: np.ndarray  # (4, 4) into the frame of its group's first scan

    @property
    def transform(self) -> np.ndarray | None:
        """(4, 4) float64 into the shared frame, or None if the scan is not placed."""
        return None if self.group else self.group_transform

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.name,
            "transform": None if self.group else self.group_transform.tolist(),
            "reason": self.reason,
            "group": self.group,
            "group_transform": self.group_transform.tolist(),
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

    @property
    def transforms(self) -> list[np.ndarray | None]:
        return [scan.transform for scan in self.scans]

    @property
    def placed(self) -> list[int]:
        """The placed scans' indices. The first one's frame is the shared frame."""
        return [index for index, scan in enumerate(self.scans) if not scan.group]

    @property
    def complete(self) -> bool:
        return len(self.placed) == len(self.scans)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "scans": [scan.to_json() for scan in self.scans],
            "reference": self.placed[0],
            "pairs": [pair._asdict() for pair in self.pairs],
            "voxel_size": self.voxel_size,
            "seconds": self.seconds,
            "stage_seconds": self.stage_seconds,
        }

    def _files(self) -> list[PathLike]:
        return [scan.source for scan in self.scans if is_path(scan.source)]

    def _parts(self) -> list[Part]:
        parts = []
        for index in self.placed:
            source, name = self.scans[index].source, Path(self.scans[index].name).name
            stream = open_stream(source) if is_path(source) else Stream.of(Cloud(load_scan(source)))
            parts.append(Part(index, name, stream, self.scans[index].group_transform))
        return parts

    def merged(self) -> Cloud:
        """Every point of the placed scans, with the files' fields and a `scan_index`."""
        return merge(self._parts())[0].collect()

    def write_cloud(self, path: PathLike) -> list[str]:
        """Write the merged cloud. Returns one-line notes on what it could not hold."""
        check_output(path, self._files())
        stream, notes = merge(self._parts(), format_of(path, OutputError).stations > 1)
        notes = write_stream(path, stream) + notes
        ledger.record(path, "align", self._files())  # so that it is never taken for a scan
        return notes

    def write_trajectory(self, path: PathLike) -> None:
        """A .log with the header `index index count` and the pose, for each placed scan."""
        check_destination(path, self._files())
        poses = {(index, index): self.scans[index].group_transform for index in self.placed}
        write_log(Path(path), poses, len(self.scans))
