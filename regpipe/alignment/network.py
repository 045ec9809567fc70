"""A group's final poses: its overlapping pairs fitted on real points, adjusted, and inspected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import depth_first_order

from regpipe.alignment.adjustment import PairFit, adjust_poses
from regpipe.alignment.edges import EdgeStore, Pair, relative_pose
from regpipe.alignment.overlap import Poses
from regpipe.alignment.pair_tasks import Fit, Inspect
from regpipe.alignment.pose_graph import Group, widest_pairs
from regpipe.geometry.motion_model import constrained, freedom, is_upright
from regpipe.geometry.motions import adjoint, expected_error
from regpipe.jobs.tasks import Record
from regpipe.pipeline.config import PipelineConfig

_FITS_A_SCAN = 12  # beyond which a scan's narrower overlaps are left out
_CHANCE = 3.0  # uncertainties within which an adjusted pose is no better than the one it came with


class Measured(NamedTuple):
    """A pair under the final poses. Lengths are in voxels."""

    fit: PairFit
    overlap: float
    residual: float | None
    misclosure: float | None  # None if it is in no loop


class Network(NamedTuple):
    poses: Poses
    uncertainties: dict[int, float]  # voxels, relative to the scans that were held
    links: list[Measured]
    is_as_given: bool = False


def _bridges(pairs: Sequence[Pair], held: Sequence[int]) -> set[frozenset[int]]:
    """The pairs that are in no loop. The held scans close loops between them."""
    ends = np.array([*pairs, *((held[0], scan) for scan in held[1:])])
    size = ends.max() + 1
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), (size, size))
    order, parents = depth_first_order(graph, held[0], directed=False)
    ranks = np.zeros(size, int)
    ranks[order] = np.arange(len(order))
    highest = ranks.copy()  # that a scan's subtree reaches, other than through its parent
    early, late = np.take_along_axis(ends, ranks[ends].argsort(axis=1), axis=1).T
    is_back = (parents[late] != early) | np.isin(ends, held).all(axis=1)
    np.minimum.at(highest, late[is_back], ranks[early[is_back]])
    for scan in order[:0:-1]:
        highest[parents[scan]] = min(highest[parents[scan]], highest[scan])
    return {frozenset((s, parents[s])) for s in order[1:] if highest[s] == ranks[s]}


def _allowed(store: EdgeStore, group: Group, held: Sequence[int], config: PipelineConfig) -> Poses:
    """In the first held scan's frame, and as the motion allows, of which Open3D knows nothing."""
    poses = {scan: relative_pose(group.poses, (scan, held[0])) for scan in group.poses}
    for scan in poses.keys() - held if is_upright(config.motion) else ():
        rise = (store.coarse[scan].centre - store.coarse[held[0]].centre)[2]
        poses[scan] = constrained(config.motion, poses[scan], np.zeros(3), rise)
    return poses


def _loose(store: EdgeStore, pair: Pair, poses: Poses) -> PairFit:
    """Holds a join to about a voxel, where its real points cannot."""
    lever = store.coarse[pair[0]].radius ** 2
    return PairFit(pair, relative_pose(poses, pair), np.diag([lever, lever, lever, 1, 1, 1]))


def _measured(fit: PairFit, record: Record, poses: Poses, is_in_loop: bool) -> Measured:
    # Along the normals: where a pair is free to slide, its own fit says nothing.
    motion = adjoint(fit.pose) @ fit.misclosure(poses)
    squares = np.array(record["information"])
    misclosure = np.sqrt(max(motion @ squares @ motion, 0) / np.trace(squares[3:, 3:]))
    residual = None if np.isnan(record["residual"]) else record["residual"]
    return Measured(fit, record["overlap"], residual, float(misclosure) if is_in_loop else None)


def adjusted(
    store: EdgeStore, group: Group, held: Sequence[int], config: PipelineConfig, starts: Poses
) -> Network:
    """`starts` are kept, if there are any and nothing fits better than by chance."""
    poses = _allowed(store, group, held, config)
    if len(group) == 1:
        return Network(poses, {held[0]: 0.0}, [])
    tree = {edge.pair for edge in group.tree}
    pairs = sorted(tree.union(widest_pairs(store, poses, _FITS_A_SCAN)))
    fits = [
        PairFit(pair, np.array(record["pose"]), np.linalg.inv(record["covariance"]))
        for pair, record in zip(pairs, store.at(Fit, "Adjusting", pairs, poses), strict=True)
        if "pose" in record
    ]
    ties = [_loose(store, pair, poses) for pair in sorted(tree - {fit.pair for fit in fits})]
    best, covariances = adjust_poses(poses, fits + ties, held, freedom(config.motion))
    errors = {scan: expected_error(c, store.coarse[scan].points) for scan, c in covariances.items()}
    if config.refine.method == "icp":  # Another refiner's poses are kept, as in `register`.
        poses = best
    given = {scan: relative_pose(starts, (scan, held[0])) for scan in poses if starts}
    is_as_given = bool(given) and all(
        store.gap((scan, scan), given[scan], poses[scan]) < _CHANCE * errors[scan]
        for scan in poses.keys() - held
    )
    poses = given if is_as_given else poses

    bridges = _bridges([fit.pair for fit in fits + ties], held)
    records = store.at(Inspect, "Measuring", [fit.pair for fit in fits], poses)
    links = [
        _measured(fit, record, poses, frozenset(fit.pair) not in bridges)
        for fit, record in zip(fits, records, strict=True)
        if record["overlap"]
    ]
    return Network(poses, errors, links, is_as_given)
