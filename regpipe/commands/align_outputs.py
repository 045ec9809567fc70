"""What `regpipe align` prints and writes."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from regpipe.commands.destinations import Outputs

if TYPE_CHECKING:
    from regpipe.alignment.result import Alignment

_BASES = {"fixed": "held fixed", "stored": "kept at the pose it came with, which no pair confirms"}


def _is_placed(result: Alignment) -> bool:
    """A scan alone in its own frame is placed against nothing."""
    return len(result.placed) > 1 or result.complete


def _headline(result: Alignment) -> str:
    count, reference = len(result.scans), result.scans[result.reference].name
    if _is_placed(result):
        return f"Placed {len(result.placed)} of {count} scans in the frame of {reference}."
    if result.other_groups:
        return f"Nothing joined the fixed scan, {reference}."
    return f"Nothing joined: no two of the {count} scans could be aligned."


def summary(result: Alignment) -> str:
    from regpipe.report.quality import length_text, verdict_text

    lines, quality = [_headline(result)], result.quality
    for index, scan in enumerate(result.scans):
        own = [link for link in quality.links if index in (link.source, link.target)]
        said = [_BASES[scan.basis]] if scan.basis in _BASES else []
        if own:
            best = max(own, key=lambda link: link.overlap)
            said.append(f"{len(own)} pair{'s' * (len(own) > 1)}")
            said.append(
                f"the widest overlaps {best.overlap:.0%}, at {length_text(best.residual)} RMS"
            )
        if uncertainty := quality.uncertainties[index]:
            said.append(f"uncertainty {length_text(uncertainty)}")
        if scan.transform is None:
            lines.append(f"  {scan.name}: NOT PLACED. {scan.reason}")
        elif said:
            lines.append(f"  {scan.name}: {'; '.join(said)}")
    return "\n".join(lines + [verdict_text(quality)] * (quality.passed is not None))


def _write_report(path: Path, result: Alignment) -> None:
    import numpy as np

    from regpipe.alignment.inputs import is_empty
    from regpipe.io import load_scan
    from regpipe.report.alignment import ReportEdge, ReportScan, write_alignment_report
    from regpipe.report.quality import is_table

    folders = [Path(scan.source).absolute().parent for scan in result.scans]
    shared, scans = os.path.commonpath(folders), []
    for folder, scan in zip(folders, result.scans, strict=True):
        given = os.fspath(scan.source)
        name = str(folder.relative_to(shared) / Path(given).name) + scan.name.removeprefix(given)
        is_drawn = scan.transform is not None and not is_table(path) and not is_empty(scan.source)
        points = load_scan(scan.source) if is_drawn else np.empty((0, 3))
        scans.append(ReportScan(name, points, scan.transform, scan.reason))
    edges = [ReportEdge(p.source, p.target, p.kept, p.overlap, p.confidence) for p in result.pairs]
    write_alignment_report(path, scans, edges, result.stage_seconds, result.quality)


def _of_group(path: Path | None, group: int) -> Path | None:
    return path.with_stem(f"{path.stem}.group{group}") if path and group else path


def _group_files(path: Path | None) -> list[Path]:
    """Those that are there, of any group."""
    if not path:
        return []
    name = re.compile(rf"{re.escape(path.stem)}\.group\d+{re.escape(path.suffix)}")
    return sorted(
        f for f in path.parent.glob(f"{glob.escape(path.stem)}*") if name.fullmatch(f.name)
    )


class Files(NamedTuple):
    cloud: Path | None
    trajectory: Path | None
    graph: Path | None
    reports: Sequence[Path]
    outputs: Outputs

    def check(self, inputs: list[Any]) -> None:
        from regpipe import io
        from regpipe.report.quality import check_alignment_report_path

        paths = list(filter(None, [self.cloud, self.trajectory, self.graph, *self.reports]))
        if self.cloud:
            io.check_output(self.cloud, inputs)
        for path in filter(None, [self.trajectory, self.graph]):
            io.check_destination(path, inputs)
        for path in self.reports:
            check_alignment_report_path(path, inputs)
        if len({path.resolve() for path in paths}) < len(paths):
            raise click.UsageError(
                "--output, --trajectory, --graph and --report must name different files."
            )
        self.outputs.check(*paths)

    def _write_group(self, result: Alignment, group: int) -> list[Path]:
        from regpipe.io.trajectories import has_gaps

        cloud, trajectory = _of_group(self.cloud, group), _of_group(self.trajectory, group)
        if trajectory and not result.complete and not has_gaps(trajectory):
            whole, trajectory = trajectory, trajectory.with_name(f"{trajectory.name}.tum")
            click.echo(f"{whole}: KITTI cannot leave scans out; see {trajectory}.", err=True)
        self.outputs.check(cloud, trajectory)
        if cloud:
            self.outputs.written(cloud, result.write_cloud(cloud, group))
        if trajectory:
            result.write_trajectory(trajectory, group)
            self.outputs.written(trajectory)
        return list(filter(None, [cloud, trajectory]))

    def write(self, result: Alignment) -> None:
        """Each group that stays apart gets files of its own, beside those of the placed one."""
        for path in self.reports:
            _write_report(path, result)
            self.outputs.written(path)
        written = []
        if _is_placed(result):
            written += self._write_group(result, 0)
            if self.graph:
                result.write_graph(self.graph)
                self.outputs.written(self.graph)
                written.append(self.graph)
        elif (self.trajectory or self.graph) and not result.other_groups:
            click.echo("No cloud or poses written: no two scans could be joined.", err=True)
        for group in result.other_groups if self.trajectory else ():
            written += (own := self._write_group(result, group))
            click.echo(f"Group {group}, in its own frame: {', '.join(map(str, own))}", err=True)
        named = self.cloud, self.trajectory
        every = *named, self.graph, *(file for path in named for file in _group_files(path))
        self.outputs.skipped(*(path for path in every if path not in written))
