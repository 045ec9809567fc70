"""From the merged groups to each scan's transform in its file's frame, and the links between."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.alignment.edges import EdgeStore, relative_pose
from regpipe.alignment.joins import GROSS_VIOLATION
from regpipe.alignment.merging import Hints, Merger
from regpipe.alignment.network import Measured, adjusted
from regpipe.alignment.nodes import Node, Surveyed
from regpipe.alignment.overlap import Poses, free_space_violation
from regpipe.alignment.pose_graph import Group, inlier_edges
from regpipe.alignment.quality import Link
from regpipe.alignment.result import PairOutcome
from regpipe.alignment.starts import Starts, Transforms
from regpipe.alignment.stored_poses import Assembly, assembled, refuted_scans
from regpipe.geometry.motions import adjoint
from regpipe.geometry.transforms import transform_points
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.frame import Frame


class Scans(NamedTuple):
    """Converts between nodes with poses in voxels, and the scans given with their transforms."""

    nodes: Sequence[Node]
    surveyed: Surveyed

    def poses(self, transforms: Transforms) -> Poses:
        """Of those scans that are nodes, about the first one's centre."""
        known = {i: node.number for i, node in enumerate(self.nodes) if node.number in transforms}
        if not known:
            return {}
        first, surveyed = min(known.values()), self.surveyed
        shared = Frame(transform_points(transforms[first], surveyed.centres[first]), surveyed.voxel)
        return {i: surveyed.frame(scan).pose(transforms[scan], shared) for i, scan in known.items()}

    def transform(self, pose: np.ndarray, source: int, target: int) -> np.ndarray:
        """Between two nodes' files."""
        own, other = (self.surveyed.frame(self.nodes[end].number) for end in (source, target))
        return np.eye(4) if source == target else own.transform(pose, other)

    def fixed(self, starts: Starts) -> Transforms:
        return {self.surveyed.originals[scan]: starts.of(scan) for scan in starts.fixed}

    def hints(self, starts: Starts, is_ordered: bool) -> Hints:
        frames = [poses for frame in starts.frames if (poses := self.poses(frame))]
        return Hints(frames, starts.reach, self.poses(self.fixed(starts)), is_ordered)

    def link(self, measured: Measured) -> Link:
        (source, target), pose, information = measured.fit
        numbers, voxel = [self.nodes[end].number for end in (source, target)], self.surveyed.voxel
        to_working = adjoint(np.linalg.inv(self.surveyed.frame(numbers[0]).matrix))
        return Link(
            numbers[0],
            numbers[1],
            measured.overlap,
            measured.residual and measured.residual * voxel,
            measured.misclosure and measured.misclosure * voxel,
            self.transform(pose, source, target),
            to_working.T @ information @ to_working,
        )


def pair_outcomes(merger: Merger, scans: Scans) -> list[PairOutcome]:
    """The edges in the pose graphs, the searches that are not, and each copy with its original."""
    store, (nodes, surveyed) = merger.store, scans
    kept = {edge.pair: edge for group in merger.groups for edge in inlier_edges(store, group)}
    outcomes = []
    for pair, edge in sorted((store.searched | kept).items()):
        ends = nodes[edge.source].number, nodes[edge.target].number
        figures = min(edge.overlap, 1.0), edge.confidence, edge.rmse * surveyed.voxel
        outcomes.append(PairOutcome(*ends, pair in kept, edge.start is None, *figures))
    copies = [ends for ends in enumerate(surveyed.originals) if ends[0] != ends[1]]
    return outcomes + [PairOutcome(*ends, True, False, 1.0, 1.0, 0.0) for ends in copies]


def _upheld(merger: Merger, scans: Scans, starts: Starts) -> Starts:
    """Without the given poses that the joined pairs speak against."""
    store, frames = merger.store, []
    edges = [edge for group in merger.groups for edge in inlier_edges(store, group)]
    for frame in starts.frames:
        given = scans.poses(frame)
        borne_out = {
            (scans.nodes[edge.source].number, scans.nodes[edge.target].number): (
                store.gap(edge.pair, edge.pose, relative_pose(given, edge.pair)) < starts.reach
            )
            for edge in edges
            if given.keys() >= set(edge.pair)
        }
        refuted = refuted_scans(frame, borne_out).difference(starts.fixed)
        frames.append({scan: pose for scan, pose in frame.items() if scan not in refuted})
    return starts._replace(frames=frames)


def _assembly(
    store: EdgeStore,
    group: Group,
    scans: Scans,
    starts: Starts,
    doubted: set[int],
    config: PipelineConfig,
) -> tuple[Assembly, list[Link]]:
    """In the frame of its fixed scans, or else of the first whose given pose is not `doubted`."""
    numbers, fixed = {node: scans.nodes[node].number for node in group.poses}, scans.fixed(starts)
    held = sorted(group.fixed) or [min(numbers, key=lambda n: (numbers[n] in doubted, n))]
    first = numbers[held[0]]
    given = next((frame for frame in starts.frames if frame.keys() >= set(numbers.values())), {})
    network = adjusted(store, group, held, config, scans.poses(given))
    to_shared = fixed.get(first, starts.of(first))
    transforms = {
        numbers[node]: to_shared @ scans.transform(pose, node, held[0])
        for node, pose in network.poses.items()
    }
    if network.is_as_given:
        transforms = {scan: given[scan] for scan in transforms}
    errors = {numbers[n]: e * scans.surveyed.voxel for n, e in network.uncertainties.items()}
    if group.fixed:
        transforms, errors = {**transforms, **fixed}, errors | dict.fromkeys(fixed, 0.0)
    return Assembly(transforms, first, errors), list(map(scans.link, network.links))


def assemble(
    merger: Merger, scans: Scans, given: Starts, config: PipelineConfig
) -> tuple[list[Assembly], list[Link]]:
    """Every scan but the copies, with the assembly to place first; and the links, worst first."""
    store, surveyed, starts = merger.store, scans.surveyed, _upheld(merger, scans, given)
    posed = set(range(len(surveyed.originals))) if given.is_init else set().union(*given.frames)
    doubted, fixed = posed.difference(*starts.frames), scans.fixed(starts)
    parts, links = [], []
    if fixed and not merger.groups[0].fixed:
        parts.append(Assembly(fixed, min(fixed), dict.fromkeys(fixed, 0.0)))
    for group in merger.groups:
        part, own = _assembly(store, group, scans, starts, doubted, config)
        parts.append(part)
        links += own
    undescribed = set(surveyed.originals).difference(*(part.transforms for part in parts))
    parts += [Assembly({scan: starts.of(scan)}, scan, {scan: 0.0}) for scan in sorted(undescribed)]

    def clash(first: Transforms, second: Transforms) -> bool:
        poses = scans.poses({**first, **second})
        one, two = (
            {node: pose for node, pose in poses.items() if scans.nodes[node].number in side}
            for side in (first, second)
        )
        return bool(one and two) and (
            free_space_violation(store.coarse, one, two).total > GROSS_VIOLATION
        )

    for frame in starts.frames:
        parts = assembled(parts, frame, surveyed.centres, clash)
    parts.sort(key=lambda part: (part.reference not in fixed, -len(part.transforms)))
    return parts, sorted(links, key=lambda link: -link.worst)
