"""A shape network's inputs: edges to neighbours, and fixed features of points."""

import torch
from torch import Tensor

EDGE_GAIN = 8.0  # an edge is about an eighth of the shape's radius long
_MOMENTS = 16


def _flat_indices(indices: Tensor, size: int) -> Tensor:
    starts = size * torch.arange(len(indices), device=indices.device)
    return indices + starts.view(-1, *[1] * (indices.ndim - 1))


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """(B, N, F) at (B, ...) gives (B, ..., F). Its gradient is cheaper than that of indexing."""
    flat = _flat_indices(indices, values.shape[1]).flatten()
    return values.flatten(0, 1).index_select(0, flat).unflatten(0, indices.shape)


def edges_to(points: Tensor, centres: Tensor, neighbours: Tensor) -> Tensor:
    """(3, k, B, M) scaled offsets from (B, M, 3) centres to their (B, M, k) neighbours."""
    flat = _flat_indices(neighbours, points.shape[1]).permute(2, 0, 1)
    ends = points.flatten(0, 1).T.contiguous().index_select(1, flat.flatten())
    return EDGE_GAIN * (ends.unflatten(1, flat.shape) - centres.permute(2, 0, 1)[:, None])


def _moments(edges: Tensor) -> list[Tensor]:
    """A neighbourhood's size, mean, covariance and plane, as (B, M) values of about unit size."""
    mean = edges.mean(1)
    x, y, z = edges - mean[:, None]
    products = [(a * b).mean(0) for a, b in ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z))]
    spread = products[0] + products[1] + products[2] + 1e-6
    xx, yy, zz, xy, xz, yz = covariance = [product / spread for product in products]
    # The adjugate is nearly the normal times itself, and needs no eigenvectors.
    plane = [yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy]
    plane += [xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx]
    area = plane[0] + plane[1] + plane[2] + 1e-4
    return [
        (spread + 0.01).log() / 2,
        *(2 * mean * spread.rsqrt()),
        *(3 * part for part in covariance),
        *(2 * part / area for part in plane),
    ]


def feature_count(octaves: int, moments: tuple[int, ...]) -> int:
    return 3 + 6 * octaves + _MOMENTS * len(moments)


def point_features(
    centres: Tensor, edges: Tensor | None, octaves: int, moments: tuple[int, ...]
) -> Tensor:
    """(B, M, feature_count): coordinates, their sines and cosines, and neighbourhoods' moments."""
    columns = centres.permute(2, 0, 1).contiguous()
    parts = [columns]
    for octave in range(octaves):
        angles = torch.pi * 2**octave * columns
        parts += [angles.sin() / 2, angles.cos() / 2]
    if edges is not None:
        parts += [torch.stack(_moments(edges[:, :count])) for count in moments]
    return torch.cat(parts).permute(1, 2, 0).contiguous()
