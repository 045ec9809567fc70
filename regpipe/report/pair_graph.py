"""The graph of pairs, laid out on a circle."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from regpipe.report.content import Report, ReportEdge

_EDGES = 2000
_LABELS = 64


class PairGraph(NamedTuple):
    places: np.ndarray  # (scans, 2) on the unit circle
    edges: list[ReportEdge]  # the strongest, in the order to draw them
    curves: np.ndarray  # (edges, 3, 2): quadratic Bézier curves
    node_radius: float
    labelled: list[int]  # the scans whose numbers there is room for


def lay_out(report: Report) -> PairGraph:
    """Scans that overlap sit close together, and those that are not placed come last."""
    count = len(report.scans)
    ends = np.array([edge[:2] for edge in report.edges if edge.kept], np.int32).reshape(-1, 2)
    links = csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(count, count))
    left_out = np.array([scan.transform is None for scan in report.scans])
    order = reverse_cuthill_mckee(links)
    order = order[np.argsort(left_out[order], kind="stable")]
    angles = 2 * np.pi * np.argsort(order) / count
    places = np.c_[np.sin(angles), np.cos(angles)]
    edges = sorted(report.edges, key=lambda edge: (edge.kept, edge.overlap))[-_EDGES:]
    starts, stops = places[[e.source for e in edges]], places[[e.target for e in edges]]
    # Bent inwards, since a short chord would hide under the nodes.
    bends = (1 - 0.7 * np.sqrt(np.linalg.norm(stops - starts, axis=1, keepdims=True))) / 2
    return PairGraph(
        places=places,
        edges=edges,
        curves=np.stack([starts, (starts + stops) * bends, stops], axis=1),
        node_radius=min(0.06, max(2.4 / count, 0.008)),
        labelled=order[:: -(-count // _LABELS)].tolist(),
    )
