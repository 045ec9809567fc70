"""Groups of scans in one frame: their edges, their loops and Open3D's pose graph optimisation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regpipe.alignment.edges import Edge, EdgeStore, Pair, relative_pose
from regpipe.alignment.overlap import LEAST_OVERLAP, Poses, overlaps
from regpipe.dependencies import import_open3d
from regpipe.geometry.transforms import invert
from regpipe.open3d_state import open3d_call
from regpipe.pipeline.search.poses import SAME_POSE

_CHECKS_A_SCAN = 12  # loop closures, beyond which a scan's narrower overlaps are left out
_LOOP_PASSES = 2  # a closed loop brings further pairs within reach
_DRIFT = 3 * SAME_POSE  # voxels by which a long loop may fail to close
_SURE = 2.0  # log odds of an edge that may close such a loop
USABLE = -4.0  # log odds: a right pose between flat or narrow overlaps scores this low
_REACH = 1.5  # voxels that an edge may be pulled before it loses its weight
_STIFF = 10.0  # times the information of all edges together, between two fixed scans
_DAMPING = 1e-3  # holds the directions in which an edge can slide


@dataclass(frozen=True, eq=False)
class Group:
    """A connected component of the pose graph."""

    poses: Poses
    tree: tuple[Edge, ...] = ()  # the spanning tree: the searches that anchored its joins
    fixed: frozenset[int] = frozenset()  # scans that the user ties to each other, in place of edges

    @classmethod
    def single(cls, scan: int) -> Group:
        return cls({scan: np.eye(4)})

    def __len__(self) -> int:
        return len(self.poses)

    def moved_to(self, other: Group, edge: Edge) -> Poses:
        """This group's poses in the other's frame, given an edge between the two."""
        if edge.source in self.poses:
            motion = other.poses[edge.target] @ edge.pose @ invert(self.poses[edge.source])
        else:
            motion = other.poses[edge.source] @ invert(self.poses[edge.target] @ edge.pose)
        return {scan: motion @ pose for scan, pose in self.poses.items()}

    def joined(self, other: Group, edge: Edge) -> Group:
        poses = {**self.poses, **other.moved_to(self, edge)}
        return Group(poses, (*self.tree, *other.tree, edge), self.fixed | other.fixed)

    def cut(self, removed: Edge) -> tuple[Group, Group]:
        """The two groups that an edge of the tree holds together, still in one frame."""
        rest = [edge for edge in self.tree if edge is not removed]
        tied = {scan: list(self.fixed) for scan in self.fixed}
        for edge in rest:
            tied.setdefault(edge.source, []).append(edge.target)
            tied.setdefault(edge.target, []).append(edge.source)
        side, border = set[int](), {removed.source}
        while border:
            side |= border
            border = {other for scan in border for other in tied.get(scan, ())} - side

        def part(scans: set[int]) -> Group:
            poses = {scan: pose for scan, pose in self.poses.items() if scan in scans}
            tree = tuple(edge for edge in rest if edge.source in scans)
            return Group(poses, tree, self.fixed & scans)

        return part(side), part(self.poses.keys() - side)


def inlier_edges(store: EdgeStore, group: Group, reach: float = SAME_POSE) -> list[Edge]:
    """For each pair in the group, the best edge that its poses bear out."""
    pairs = sorted({edge.pair for edge in store if group.poses.keys() >= set(edge.pair)})
    held = {edge.pair: edge for edge in group.tree}
    for pair in pairs:
        predicted = relative_pose(group.poses, pair)
        edge = store.near(pair, predicted, reach)
        # An ambiguous pair may have found the next stair, which would pass for drift.
        if edge and (edge.log_odds < _SURE or store.is_ambiguous(pair)):
            edge = store.near(pair, predicted)
        if edge and edge.log_odds > USABLE:
            held[pair] = edge
    return list(held.values())


def _information(edge: Edge) -> np.ndarray:
    turn, shift = np.trace(edge.information[:3, :3]), np.trace(edge.information[3:, 3:])
    return edge.information + _DAMPING * np.diag(np.repeat([turn + 1, shift + 1], 3))


def optimise_poses(
    poses: Poses, edges: Sequence[Edge], reach: float, fixed: Sequence[int] = ()
) -> Poses:
    """An edge that the others pull more than `reach` voxels away loses its weight.

    The first scan stays where it is, and the `fixed` ones keep their poses among themselves. With
    those, the edges must connect all the scans.
    """
    o3d = import_open3d()
    registration, nodes = o3d.pipelines.registration, {scan: i for i, scan in enumerate(poses)}
    graph = registration.PoseGraph()
    graph.nodes.extend([registration.PoseGraphNode(pose) for pose in poses.values()])
    informations = np.array([_information(edge) for edge in edges])
    for edge, information in zip(edges, informations, strict=True):
        ends = nodes[edge.source], nodes[edge.target]
        graph.edges.append(registration.PoseGraphEdge(*ends, edge.pose, information, True))
    ties = {scan: relative_pose(poses, (scan, fixed[0])) for scan in fixed[1:]}
    stiff = np.diag(_STIFF * informations.sum(axis=0).diagonal())  # Open3D can hold only one node.
    for scan, pose in ties.items():
        graph.edges.append(registration.PoseGraphEdge(nodes[scan], nodes[fixed[0]], pose, stiff))
    # Open3D scales `reach` by the mean of entry (5, 5): in a point-to-point matrix, the number of
    # matches. Ours is point-to-plane, where that entry counts only surfaces that face along z.
    matches = informations.diagonal(axis1=1, axis2=2)[:, 3:].mean()
    along_z = np.r_[informations[:, 5, 5], np.full(len(ties), stiff[5, 5])].mean()
    option = registration.GlobalOptimizationOption(
        reach,
        edge_prune_threshold=0,
        preference_loop_closure=matches / along_z,
        reference_node=0,
    )
    with open3d_call(), o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        registration.global_optimization(
            graph,
            registration.GlobalOptimizationLevenbergMarquardt(),
            registration.GlobalOptimizationConvergenceCriteria(),
            option,
        )
    found = {scan: np.array(node.pose) for scan, node in zip(poses, graph.nodes, strict=True)}
    return found | {scan: found[fixed[0]] @ pose for scan, pose in ties.items()}


def optimised(store: EdgeStore, group: Group, reach: float = SAME_POSE) -> Group:
    """The group, with the poses that fit its edges best."""
    edges = inlier_edges(store, group, reach)
    if len(edges) <= len(group.tree):  # a tree fits exactly
        return group
    poses = optimise_poses(group.poses, edges, _REACH * reach / SAME_POSE, sorted(group.fixed))
    return replace(group, poses=poses)


def overlapping_pairs(store: EdgeStore, poses: Poses) -> list[Pair]:
    """The widest first."""
    shares = overlaps(store.coarse, poses)
    ranked = sorted(shares, key=lambda ends: -shares[ends])
    return [store.pair(*ends) for ends in ranked if shares[ends] > LEAST_OVERLAP]


def widest_pairs(store: EdgeStore, poses: Poses, most: int) -> list[Pair]:
    """The pairs that the poses predict to overlap, less those whose scans have `most` wider."""
    pairs, counts = [], dict.fromkeys(poses, 0)
    for pair in overlapping_pairs(store, poses):
        if min(counts[scan] for scan in pair) < most:
            pairs.append(pair)
            counts.update({scan: counts[scan] + 1 for scan in pair})
    return sorted(pairs)


def with_loops_closed(store: EdgeStore, group: Group) -> Group:
    """Check the pairs that the poses predict to overlap, and spread the drift over them."""
    for _ in range(_LOOP_PASSES):
        pairs = widest_pairs(store, group.poses, _CHECKS_A_SCAN)
        store.check((pair, relative_pose(group.poses, pair)) for pair in pairs)
        group = optimised(store, optimised(store, group, _DRIFT))
    return group
