"""The points and lines that a report draws, before and after the alignment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regpipe.geometry.transforms import rigid, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.downsample import DownsampleConfig
from regpipe.pipeline.scan import survey
from regpipe.report.camera import best_view, is_depth_image, upright
from regpipe.report.content import Report, ReportEdge, listed_links
from regpipe.report.thinning import Thinned, residuals, thin

STATES = "before", "after"
WORST_RESIDUAL = 0.5  # voxels: the top of the colour scale
SLICE_HEIGHT, SLICE_SHARE = 0.5, 0.12  # of the points: those below a slice's middle, and in it
_POINTS = 100_000  # of all scans together; a browser without a GPU can still turn them
_MATCHES = 300
_NEIGHBOURS = 6  # that a scan's residuals are measured against
_FINEST_VOXEL = 0.05  # of a scan's own; at a far finer one, every point is a stray
_APART = 3.0  # radii of the largest scan
_LIGHT = np.array([-0.38, 0.55, 0.74])  # from above the viewer's left shoulder


class Scene(NamedTuple):
    """Positions have a row for each of `STATES`, and lie in a ball of radius 1.

    x points right, y up and z towards the viewer.
    """

    positions: np.ndarray  # (2, N, 3)
    owners: np.ndarray  # (N,) rising: each point's scan
    light: np.ndarray  # (N,) from 0 to 1
    distances: np.ndarray  # (2, S, N) in voxels, to each of its scan's neighbours; NaN if none near
    neighbours: dict[int, list[int]]  # by scan, up to S others
    matches: np.ndarray  # (2, K, 2, 3)
    match_owners: np.ndarray  # (K, 2)
    worst_residual: float  # in the scans' units
    pulled_together: bool  # the scans came too far apart to share a picture
    link_distances: dict[tuple[int, int], np.ndarray]  # afterwards, from a link's scan to its other
    plan: np.ndarray  # (3, 3): its rows point east, north and up, where the floor is level

    def in_slice(self) -> np.ndarray:
        """(N,): whether a point ends near the height that a slice starts at."""
        heights = self.positions[1] @ self.plan[2]
        ranks = heights.argsort().argsort() / len(heights)
        return np.abs(ranks - SLICE_HEIGHT) <= SLICE_SHARE / 2

    @property
    def residuals(self) -> np.ndarray:
        """(N,) afterwards: the mean over the neighbours, from 0 to 1; NaN outside the overlap."""
        counts = np.isfinite(self.distances[1]).sum(axis=0)
        means = np.nansum(self.distances[1], axis=0) / np.where(counts, counts, np.nan)
        return np.minimum(means / WORST_RESIDUAL, 1)


_EMPTY = Scene(
    np.empty((2, 0, 3)),
    np.empty(0, int),
    np.empty(0),
    np.empty((2, 0, 0)),
    {},
    np.empty((2, 0, 2, 3)),
    np.empty((0, 2), int),
    0.0,
    False,
    {},
    np.eye(3),
)


def _neighbours(scans: dict[int, Thinned], edges: Sequence[ReportEdge]) -> dict[int, list[int]]:
    others: dict[int, list[int]] = {index: [] for index in scans}
    for edge in sorted(edges, key=lambda edge: -edge.overlap):
        others[edge.source].append(edge.target)
        others[edge.target].append(edge.source)
    return {index: own[:_NEIGHBOURS] for index, own in others.items()}


def _distances(scans: dict[int, Thinned], neighbours: dict[int, list[int]]) -> np.ndarray:
    slots, blocks = max(map(len, neighbours.values())), []
    for index, scan in scans.items():
        blocks.append(np.full((slots, len(scan.points)), np.nan))
        for slot, other in enumerate(neighbours[index]):
            blocks[-1][slot] = residuals(scan, scans[other])
    return np.concatenate(blocks, axis=1)


def _some_matches(edges: Sequence[ReportEdge]) -> tuple[np.ndarray, np.ndarray]:
    """Their (K, 2, 3) ends, and the (K, 2) scans of those."""
    ends, owners = [np.empty((0, 2, 3))], [np.empty((0, 2), int)]
    for edge in edges:
        if edge.matches is not None:
            ends.append(edge.matches[scattered(len(edge.matches), _MATCHES)])
            owners.append(np.tile([edge.source, edge.target], (len(ends[-1]), 1)))
    chosen = scattered(sum(map(len, ends)), _MATCHES)
    return np.concatenate(ends)[chosen], np.concatenate(owners)[chosen]


def _starts(scans: list[Thinned], voxel: float) -> tuple[np.ndarray, bool]:
    """Where the scans' middles were, and whether any had to be brought into sight."""
    starts = np.array([scan.middle - scans[0].middle for scan in scans]) / voxel
    radius = max(np.linalg.norm(scan.points, axis=1).max() for scan in scans) or 1.0
    spread = max(np.linalg.norm(scan.pose[:3, 3]) for scan in scans)
    limit = _APART * radius + spread
    distances = np.linalg.norm(starts, axis=1)
    far = distances > limit
    starts[far] *= (2 * radius + spread) / distances[far, None]
    return starts, bool(far.any())


def build_scene(report: Report) -> Scene:
    """Only the scans that are placed are drawn."""
    placed = {
        index: (survey(np.asarray(scan.points, float), DownsampleConfig.cells), scan.transform)
        for index, scan in enumerate(report.scans)
        if scan.transform is not None and len(scan.points)
    }
    if not placed:
        return _EMPTY
    sizes = [scan.voxel for scan, _ in placed.values()]
    voxel = max(report.voxel or float(np.median(sizes)), _FINEST_VOXEL * max(sizes))
    # The shared frame is that of the scan that moves least.
    first = min(placed, key=lambda index: np.abs(placed[index][1] - np.eye(4)).sum())
    anchor, pose = placed[first]
    origin, count = transform_points(pose, anchor.middle), max(_POINTS // len(placed), 1)
    scans = {index: thin(*entry, origin, voxel, count) for index, entry in placed.items()}
    edges = [e for e in report.edges if e.kept and e.source in scans and e.target in scans]
    starts, pulled_together = _starts(list(scans.values()), voxel)
    neighbours = _neighbours(scans, edges)
    as_given = {
        index: scan._replace(pose=rigid(np.eye(3), (scan.middle - anchor.middle) / voxel))
        for index, scan in scans.items()
    }

    ends, match_owners = _some_matches(edges)
    matches = np.empty((2, *ends.shape))
    clouds, normals = [], []
    for (index, scan), start in zip(scans.items(), starts, strict=True):
        own = match_owners == index
        points = np.concatenate([scan.points, (ends[own] - scan.middle) / voxel])
        both = np.array([points + start, transform_points(scan.pose, points)])
        cloud, matches[:, own] = np.split(both, [len(scan.points)], axis=1)
        clouds.append(cloud)
        normals.append(scan.normals @ scan.pose[:3, :3].T)

    positions = np.concatenate(clouds, axis=1)
    owners = np.repeat(list(scans), [len(scan.points) for scan in scans.values()])
    level = upright(np.concatenate(normals), is_depth_image(anchor.points))
    view = best_view(positions[1], positions[1, owners == first], -origin / voxel, level)
    positions, matches = positions @ view.T, matches @ view.T
    centres = (positions.min(axis=1, keepdims=True) + positions.max(axis=1, keepdims=True)) / 2
    radii = np.linalg.norm(positions - centres, axis=2).max(axis=1).clip(1e-9)[:, None, None]
    return Scene(
        positions=(positions - centres) / radii,
        owners=owners,
        light=np.abs(np.concatenate(normals) @ view.T @ _LIGHT).clip(0, 1),
        distances=np.array([_distances(state, neighbours) for state in (as_given, scans)]),
        neighbours=neighbours,
        matches=((matches - centres[:, None]) / radii[:, None]).clip(-1, 1),
        match_owners=match_owners,
        worst_residual=WORST_RESIDUAL * voxel,
        pulled_together=pulled_together,
        link_distances={
            (own, other): residuals(scans[own], scans[other])
            for link in listed_links(report)
            if scans.keys() >= {link.source, link.target}
            for own, other in ((link.source, link.target), (link.target, link.source))
        },
        plan=level @ view.T,
    )
