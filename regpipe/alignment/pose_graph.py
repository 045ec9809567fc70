"""Groups of scans in one frame: their edges, their loops and Open3D's pose graph optimisation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regpipe.alignment.edges import Edge, EdgeStore, relative_pose
from regpipe.alignment.overlap import LEAST_OVERLAP, Poses, overlaps
from regpipe.dependencies import import_open3d
from regpipe.geometry.transforms import invert
from regpipe.open3d_state import open3d_call
from regpipe.pipeline.search.poses import SAME_POSE

_CHECKS_A_SCAN = 12  # loop closures, beyond which a scan's narrower overlaps are left out
_LOOP_PASSES = 2  # a closed loop brings further pairs within reach
_DRIFT = 3 * SAME_POSE  # voxels by which a long loop may fail to close
_SURE = 2.0  # log odds of an edge that may close such a loop
_USABLE = -4.0  # log odds: a right pose between flat or narrow overlaps scores this low
_REACH = 1.5  # voxels that an edge may be pulled before it loses its weight
_DAMPING = 1e-3  # holds the directions in which an edge can slide


@dataclass(frozen=True, eq=False)
class Group:
    """A connected component of the pose graph."""

    poses: Poses
    tree: tuple[Edge, ...] = ()  # the spanning tree: the searches that anchored its joins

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
        return Group({**self.poses, **other.moved_to(self, edge)}, (*self.tree, *other.tree, edge))

    def cut(self, removed: Edge) -> tuple[Group, Group]:
        """The two groups that an edge of the tree holds together, still in one frame."""
        rest, side = [edge for edge in self.tree if edge is not removed], {removed.source}
        while border := [edge for edge in rest if (edge.source in side) != (edge.target in side)]:
            side.update(*(edge.pair for edge in border))

        def part(scans: set[int]) -> Group:
            poses = {scan: pose for scan, pose in self.poses.items() if scan in scans}
            return Group(poses, tuple(edge for edge in rest if edge.source in scans))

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
        if edge and edge.log_odds > _USABLE:
            held[pair] = edge
    return list(held.values())


def _information(edge: Edge) -> np.ndarray:
    turn, shift = np.trace(edge.information[:3, :3]), np.trace(edge.information[3:, 3:])
    return edge.information + _DAMPING * np.diag(np.repeat([turn + 1, shift + 1], 3))


def optimise_poses(poses: Poses, edges: Sequence[Edge], reach: float) -> Poses:
    """An edge that the others pull more than `reach` voxels away loses its weight.

    The edges must connect all the scans. The first scan stays where it is.
    """
    o3d = import_open3d()
    registration, nodes = o3d.pipelines.registration, {scan: i for i, scan in enumerate(poses)}
    graph = registration.PoseGraph()
    graph.nodes.extend([registration.PoseGraphNode(pose) for pose in poses.values()])
    informations = np.array([_information(edge) for edge in edges])
    for edge, information in zip(edges, informations, strict=True):
        ends = nodes[edge.source], nodes[edge.target]
        graph.edges.append(registration.PoseGraphEdge(*ends, edge.pose, information, True))
    # Open3D scales `reach` by the mean of entry (5, 5): in a point-to-point matrix, the number of
    # matches. Ours is point-to-plane, where that entry counts only surfaces that face along z.
    x, y, z = informations.diagonal(axis1=1, axis2=2)[:, 3:].mean(axis=0)
    option = registration.GlobalOptimizationOption(
        reach,
        edge_prune_threshold=0,
        preference_loop_closure=(x + y + z) / (3 * z),
        reference_node=0,
    )
    with open3d_call(), o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        registration.global_optimization(
            graph,
            registration.GlobalOptimizationLevenbergMarquardt(),
            registration.GlobalOptimizationConvergenceCriteria(),
            option,
        )
    return {scan: np.array(node.pose) for scan, node in zip(poses, graph.nodes, strict=True)}


def optimised(store: EdgeStore, group: Group, reach: float = SAME_POSE) -> Group:
    """The group, with the poses that fit its edges best."""
    edges = inlier_edges(store, group, reach)
    if len(edges) < len(group):  # a tree fits exactly
        return group
    return Group(optimise_poses(group.poses, edges, _REACH * reach / SAME_POSE), group.tree)


def with_loops_closed(store: EdgeStore, group: Group) -> Group:
    """Check the pairs that the poses predict to overlap, and spread the drift over them."""
    for _ in range(_LOOP_PASSES):
        shares, counts = overlaps(store.coarse, group.poses), dict.fromkeys(group.poses, 0)
        pairs = []
        for ends in sorted(shares, key=lambda ends: -shares[ends]):
            if shares[ends] > LEAST_OVERLAP and min(counts[end] for end in ends) < _CHECKS_A_SCAN:
                pairs.append(store.pair(*ends))
                counts.update({end: counts[end] + 1 for end in ends})
        store.check((pair, relative_pose(group.poses, pair)) for pair in sorted(pairs))
        group = optimised(store, optimised(store, group, _DRIFT))
    return group
