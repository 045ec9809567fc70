"""The poses that fit all links best, by Open3D's pose graph optimisation."""

from collections.abc import Iterable

import numpy as np

from regpipe.alignment.links import Link
from regpipe.alignment.sketch import Poses
from regpipe.dependencies import import_open3d
from regpipe.open3d_state import open3d_call

_DAMPING = 1e-3  # holds the directions in which a link can slide


def _information(link: Link) -> np.ndarray:
    turn, shift = np.trace(link.information[:3, :3]), np.trace(link.information[3:, 3:])
    return link.information + _DAMPING * np.diag(np.repeat([turn + 1, shift + 1], 3))


def optimise(poses: Poses, links: Iterable[Link], reach: float) -> Poses:
    """A link that the others pull more than `reach` voxels off its surface loses its weight.

    The links must connect all the scans. The first scan stays where it is.
    """
    o3d = import_open3d()
    registration, nodes = o3d.pipelines.registration, {scan: i for i, scan in enumerate(poses)}
    graph = registration.PoseGraph()
    graph.nodes.extend([registration.PoseGraphNode(pose) for pose in poses.values()])
    for link in links:
        ends = nodes[link.source], nodes[link.target]
        graph.edges.append(registration.PoseGraphEdge(*ends, link.pose, _information(link), True))
    with open3d_call(), o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        registration.global_optimization(
            graph,
            registration.GlobalOptimizationLevenbergMarquardt(),
            registration.GlobalOptimizationConvergenceCriteria(),
            registration.GlobalOptimizationOption(reach, edge_prune_threshold=0, reference_node=0),
        )
    return {scan: np.array(node.pose) for scan, node in zip(poses, graph.nodes, strict=True)}
