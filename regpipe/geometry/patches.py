"""Patches as Point-TnT reads them: anchors, and the edges to each anchor's nearest neighbours."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from regpipe.geometry.grid import Grid, ball
from regpipe.geometry.jit import kernel

# A distance and a point's index share one int32, so that a vectorised minimum finds both.
_INDEX_BITS = 10
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_DISTANCE_STEPS = np.float32(2**18)
_BALL_LIMIT = 8192
_EDGE_GAIN = 5.0  # an edge is about a fifth of the radius long


@dataclass(frozen=True)
class PatchConfig:
    """How a patch is cut. Lengths are in voxels.

    With `frame: axis` a patch has only an axis, and each anchor is expressed in its own radial
    frame, so nothing changes when the patch turns about the axis. With `frame: dip` it is
    expressed in DIP's full local frame.
    """

    radius: float = 10.0
    points: int = 256
    anchors: int = 48
    neighbours: int = 10
    frame: Literal["axis", "dip"] = "axis"

    def __post_init__(self) -> None:
        if not 0 < max(self.anchors, self.neighbours) <= self.points <= _INDEX_MASK + 1:
            raise ValueError("anchors and neighbours must not exceed points, nor points 1024")

    @property
    def anchor_features(self) -> int:
        return 7 if self.frame == "axis" else 3


class Patches(NamedTuple):
    """B patches with M anchors of k edges, scaled as the network reads them.

    With r and z in patch radii, an anchor is 3r - 2 (from -2 to 1), 4z (from -4 to 4), and five
    products of its normal's parts. In DIP's frame it is x, y and z, in patch radii.
    """

    anchors: np.ndarray  # (B, M, F)
    edges: np.ndarray  # (3, k, B, M), in fifths of the patch radius
    azimuths: np.ndarray  # (B, M) radians about the axis


@kernel
def _normal_scatter(
    grid: Grid,
    normals: np.ndarray,
    centres: np.ndarray,
    radius: float,
    found: np.ndarray,
    scatter: np.ndarray,
) -> None:
    for i in range(len(centres)):
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        xx = xy = xz = yy = yz = zz = 0.0
        for n in range(ball(grid, x, y, z, radius, found)):
            j = found[n]
            dx, dy, dz = grid.points[j, 0] - x, grid.points[j, 1] - y, grid.points[j, 2] - z
            weight = 1 - (dx * dx + dy * dy + dz * dz) / (radius * radius)
            a, b, c = normals[j, 0], normals[j, 1], normals[j, 2]
            xx, xy, xz = xx + weight * a * a, xy + weight * a * b, xz + weight * a * c
            yy, yz, zz = yy + weight * b * b, yz + weight * b * c, zz + weight * c * c
        scatter[i, 0, 0], scatter[i, 1, 0], scatter[i, 2, 0] = xx, xy, xz
        scatter[i, 1, 1], scatter[i, 2, 1], scatter[i, 2, 2] = yy, yz, zz


def patch_axes(grid: Grid, normals: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """The most common normal around each centre, of either sign.

    Between two views it repeats better than the normal of a plane through the whole patch.
    """
    scatter = np.zeros((len(centres), 3, 3))
    found = np.empty(_BALL_LIMIT, np.int32)
    _normal_scatter(grid, normals, centres.astype(np.float64), 0.75 * radius, found, scatter)
    return np.linalg.eigh(scatter)[1][:, :, 2]


def frames_about(axes: np.ndarray) -> np.ndarray:
    """(B, 3, 3) rotations whose rows are x, y and z, with z the given axis."""
    helper = np.eye(3)[np.abs(axes).argmin(axis=1)]
    first = helper - axes * np.sum(helper * axes, axis=1, keepdims=True)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(axes, first), axes], axis=1)


@kernel
def _gather(
    grid: Grid,
    centres: np.ndarray,
    radius: float,
    found: np.ndarray,
    draws: np.ndarray,
    members: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Choose each patch's points, and write their offsets from the centre to (B, 3, N)."""
    most = members.shape[1]
    for i in range(len(centres)):
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        count = ball(grid, x, y, z, radius, found)
        # The draw is a function of distance, so it depends on neither pose nor point order.
        for n in range(count):
            j = found[n]
            dx, dy, dz = grid.points[j, 0] - x, grid.points[j, 1] - y, grid.points[j, 2] - z
            turns = (dx * dx + dy * dy + dz * dz) * 0.37
            draws[n] = turns - math.floor(turns)
        low, high = np.float32(0), np.float32(1)
        for _ in range(16 if count > most else 0):
            middle = (low + high) / np.float32(2)
            below = 0
            for n in range(count):
                below += draws[n] <= middle
            low, high = (middle, high) if below < most else (low, middle)
        kept = 0
        for n in range(count):
            if draws[n] <= high and kept < most:
                members[i, kept] = found[n]
                for axis in range(3):
                    offsets[i, axis, kept] = (
                        grid.points[found[n], axis] - centres[i, axis]
                    ) / radius
                kept += 1
        counts[i] = max(kept, 1)  # an empty ball is its centre


@kernel
def _link(offsets: np.ndarray, counts: np.ndarray, work: np.ndarray, links: np.ndarray) -> None:
    """Farthest points and their neighbours, from one set of distances.

    links[b, m] holds anchor m, then its neighbours by distance. A patch with too few points
    repeats its anchors, and links the missing neighbours to the anchor itself.
    """
    keys, gaps = work[0], work[1]
    none = np.int32(2**31 - 1)
    for i in range(len(offsets)):
        xs, ys, zs = offsets[i, 0], offsets[i, 1], offsets[i, 2]
        count = counts[i]
        anchor, least = 0, np.float32(4)
        for n in range(len(xs)):
            gaps[n] = none if n < count else -1
            square = xs[n] * xs[n] + ys[n] * ys[n] + zs[n] * zs[n]
            if n < count and square < least:
                anchor, least = n, square
        for m in range(links.shape[1]):
            anchor = anchor if m < count else links[i, m % count, 0]
            x, y, z = xs[anchor], ys[anchor], zs[anchor]
            farthest = np.int32(-1)
            for n in range(len(xs)):
                square = (xs[n] - x) * (xs[n] - x) + (ys[n] - y) * (ys[n] - y)
                square += (zs[n] - z) * (zs[n] - z)
                key = np.int32(np.int32(square * _DISTANCE_STEPS) << _INDEX_BITS | n)
                keys[n] = key if gaps[n] >= 0 else none
                gaps[n] = min(gaps[n], key)
                farthest = max(farthest, gaps[n])
            links[i, m, 0] = anchor
            last = keys[anchor]
            for k in range(1, links.shape[2]):
                following = none
                for n in range(len(xs)):
                    following = min(following, keys[n] if keys[n] > last else none)
                links[i, m, k] = following & _INDEX_MASK if following != none else anchor
                last = following
            anchor = int(farthest & _INDEX_MASK)


@kernel
def _express(
    local: np.ndarray,
    links: np.ndarray,
    members: np.ndarray,
    normals: np.ndarray,
    frames: np.ndarray,
    anchors: np.ndarray,
    edges: np.ndarray,
    azimuths: np.ndarray,
) -> None:
    """Write the network's inputs, from offsets that are already in the patch's frame."""
    for i in range(len(local)):
        for m in range(links.shape[1]):
            a = links[i, m, 0]
            x, y, z = local[i, 0, a], local[i, 1, a], local[i, 2, a]
            cos, sin = 1.0, 0.0
            if anchors.shape[2] == 3:
                anchors[i, m, 0], anchors[i, m, 1], anchors[i, m, 2] = x, y, z
            else:
                # An anchor on the axis has no azimuth, and takes that of the second anchor.
                b = a if x * x + y * y > 1e-6 else links[i, min(1, links.shape[1] - 1), 0]
                bx, by = local[i, 0, b], local[i, 1, b]
                length = math.sqrt(bx * bx + by * by)
                if length > 1e-12:  # whose square is still a normal float32
                    cos, sin = bx / length, by / length
                azimuths[i, m] = math.atan2(sin, cos)
                nx = ny = nz = 0.0
                for axis in range(3):
                    part = normals[members[i, a], axis]
                    nx, ny = nx + frames[i, 0, axis] * part, ny + frames[i, 1, axis] * part
                    nz += frames[i, 2, axis] * part
                out, around = cos * nx + sin * ny, cos * ny - sin * nx
                anchors[i, m, 0] = 3 * math.sqrt(x * x + y * y) - 2
                anchors[i, m, 1] = 4 * z
                # Products of the normal's parts do not depend on its sign.
                anchors[i, m, 2], anchors[i, m, 3] = 3 * out * nz, 3 * around * nz
                anchors[i, m, 4] = 3 * out * around
                anchors[i, m, 5] = 1.5 * (out * out - around * around)
                anchors[i, m, 6] = 2 * nz * nz - 1
            for k in range(edges.shape[1]):
                j = links[i, m, k + 1]
                dx, dy = local[i, 0, j] - x, local[i, 1, j] - y
                edges[0, k, i, m] = _EDGE_GAIN * (cos * dx + sin * dy)
                edges[1, k, i, m] = _EDGE_GAIN * (cos * dy - sin * dx)
                edges[2, k, i, m] = _EDGE_GAIN * (local[i, 2, j] - z)


def _dip_frames(offsets: np.ndarray) -> np.ndarray:
    """DIP's frame: z is the weakest direction, and x leans towards the highest nearby points."""
    axes = np.linalg.eigh(offsets @ offsets.transpose(0, 2, 1))[1][:, :, 0].astype(np.float64)
    heights = np.einsum("bi,bin->bn", axes, offsets)
    frames = frames_about(axes * np.where(heights.sum(axis=1, keepdims=True) > 0, -1, 1))
    weights = (1 - np.linalg.norm(offsets, axis=1)) ** 2 * heights**2
    lean = np.einsum("bij,bjn,bn->bi", frames[:, :2], offsets, weights)
    angle = np.arctan2(lean[:, 1], lean[:, 0])[:, None]  # 0 on an exact plane, where x is undefined
    first = np.cos(angle) * frames[:, 0] + np.sin(angle) * frames[:, 1]
    return np.stack([first, np.cross(frames[:, 2], first), frames[:, 2]], axis=1)


def cut_patches(
    grid: Grid, normals: np.ndarray, centres: np.ndarray, frames: np.ndarray, config: PatchConfig
) -> tuple[Patches, np.ndarray]:
    """The patches around `centres`, and the frames that they are in. DIP's replaces `frames`."""
    count = len(centres)
    members = np.zeros((count, config.points), np.int32)
    offsets = np.zeros((count, 3, config.points), np.float32)
    counts = np.empty(count, np.int64)
    found, draws = np.empty(_BALL_LIMIT, np.int32), np.empty(_BALL_LIMIT, np.float32)
    centres = centres.astype(np.float64)
    _gather(grid, centres, float(config.radius), found, draws, members, offsets, counts)
    links = np.empty((count, config.anchors, config.neighbours + 1), np.int32)
    _link(offsets, counts, np.empty((2, config.points), np.int32), links)
    if config.frame == "dip":
        frames = _dip_frames(offsets)
    patches = Patches(
        np.empty((count, config.anchors, config.anchor_features), np.float32),
        np.empty((3, config.neighbours, count, config.anchors), np.float32),
        np.zeros((count, config.anchors), np.float32),
    )
    turn = frames.astype(np.float32, order="C")
    _express(turn @ offsets, links, members, normals, turn, *patches)
    return patches, frames
