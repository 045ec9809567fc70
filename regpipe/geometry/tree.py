"""Nearest neighbours in a k-d tree, for clouds of any density and queries at any distance."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.jit import kernel

_LEAF = 16  # points, at most
_STACK = 64  # nodes that a search may have to come back to: more than any tree is deep


class Tree(NamedTuple):
    """Node 1 is the root, and node n has the halves 2n and 2n + 1."""

    points: np.ndarray  # (N, 3), leaf by leaf
    boxes: np.ndarray  # (nodes, 6): the lowest and the highest corner
    spans: np.ndarray  # (nodes, 2): the first row, and the one after the last
    order: np.ndarray  # (N,): each point's row as given


@kernel
def _partition(tree: Tree, low: int, high: int, middle: int, axis: int) -> None:
    """Quickselect: of the rows `low` to `high`, those before `middle` get the lower values."""
    points, order = tree.points, tree.order
    while low < high:
        first, second, third = points[low, axis], points[middle, axis], points[high, axis]
        pivot, i, j = max(min(first, second), min(max(first, second), third)), low, high
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                for c in range(3):
                    points[i, c], points[j, c] = points[j, c], points[i, c]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high


@kernel
def _split(tree: Tree) -> None:
    points, boxes, spans = tree.points, tree.boxes, tree.spans
    for node in range(1, len(boxes)):
        start, stop, widest, width = spans[node, 0], spans[node, 1], 0, 0.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, points[i, axis]), max(high, points[i, axis])
            boxes[node, axis], boxes[node, 3 + axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if 2 * node < len(boxes):
            middle = (start + stop) // 2
            _partition(tree, start, stop - 1, middle, widest)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


def build_tree(points: np.ndarray) -> Tree:
    """Of finite points, which it copies."""
    nodes = 2 << ((len(points) - 1) // _LEAF).bit_length()
    spans = np.tile([0, len(points)], (nodes, 1))
    copy = np.array(points, np.float64, order="C")
    _split(tree := Tree(copy, np.empty((nodes, 6)), spans, np.arange(len(points))))
    return tree


@kernel
def _to_box(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@kernel
def _search(
    tree: Tree, queries: np.ndarray, rows: np.ndarray, squares: np.ndarray, stack: np.ndarray
) -> None:
    points, boxes, spans, last = tree.points, tree.boxes, tree.spans, rows.shape[1] - 1
    for q in range(len(queries)):
        x, y, z = queries[q, 0], queries[q, 1], queries[q, 2]
        for place in range(last + 1):
            squares[place] = np.inf
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            square = _to_box(boxes, node, x, y, z)
            while square < squares[last] and 2 * node < len(boxes):
                left = _to_box(boxes, 2 * node, x, y, z)
                right = _to_box(boxes, 2 * node + 1, x, y, z)
                node, square = 2 * node + (right < left), min(left, right)
                stack[depth] = node ^ 1
                depth += 1
            if square >= squares[last]:
                continue
            for i in range(spans[node, 0], spans[node, 1]):
                square = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
                if square < squares[last]:
                    place = last
                    while place and squares[place - 1] > square:
                        squares[place], rows[q, place] = squares[place - 1], rows[q, place - 1]
                        place -= 1
                    squares[place], rows[q, place] = square, i


def neighbours(tree: Tree, queries: np.ndarray, count: int) -> np.ndarray:
    """(N, up to `count`) rows of `tree.points`, the nearest first."""
    rows = np.zeros((len(queries), min(count, len(tree.points))), np.int64)
    queries = np.require(queries, np.float64, ["C", "W"])
    _search(tree, queries, rows, np.empty(rows.shape[1]), np.empty(_STACK, np.int64))
    return rows
