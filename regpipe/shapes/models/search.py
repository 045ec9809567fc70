"""Sampling and neighbour search on tensors: our kernel, or torch-cluster."""

from importlib.util import find_spec
from typing import Literal

import torch
from torch import Tensor

from regpipe.errors import DependencyError
from regpipe.geometry.sampling import KernelSearch, Search, rows

SearchName = Literal["auto", "kernel", "torch-cluster"]


class HostSearch:
    """Our kernel. Tensors on a GPU make a round trip to the host."""

    def farthest(self, points: Tensor, count: int) -> Tensor:
        chosen = KernelSearch().farthest(points.numpy(force=True), count)
        return torch.from_numpy(chosen).to(points.device)

    def nearest(self, points: Tensor, queries: Tensor, count: int) -> Tensor:
        found = KernelSearch().nearest(points.numpy(force=True), queries.numpy(force=True), count)
        return torch.from_numpy(found).to(points.device)


class DeviceSearch(HostSearch):
    """Finds neighbours by brute force on the tensors' own device, which a GPU does faster."""

    def nearest(self, points: Tensor, queries: Tensor, count: int) -> Tensor:
        squares = (queries[:, :, None] - points[:, None]).square().sum(-1)
        return squares.topk(count, largest=False).indices


def _flat(points: Tensor) -> tuple[Tensor, Tensor]:
    """torch-cluster's layout: all points in one list, and the cloud that each belongs to."""
    clouds = torch.arange(len(points), device=points.device)
    return points.flatten(0, 1), clouds.repeat_interleave(points.shape[1])


class ClusterSearch:
    """torch-cluster's `fps` and `knn`, on the tensors' own device."""

    def __init__(self) -> None:
        try:
            import torch_cluster
        except (ImportError, OSError, RuntimeError) as error:  # the last two: another torch's build
            raise DependencyError(
                f"torch-cluster cannot load ({' '.join(str(error).split())}). With torch "
                "installed, run: pip install --no-build-isolation torch-cluster"
            ) from error
        self.library = torch_cluster

    def farthest(self, points: Tensor, count: int) -> Tensor:
        clouds, size = points.shape[:2]
        # It takes a share and rounds up, so half a point less gives the count exactly.
        chosen = self.library.fps(*_flat(points), (count - 0.5) / size, False, clouds)
        return chosen.view(clouds, count) % size

    def nearest(self, points: Tensor, queries: Tensor, count: int) -> Tensor:
        (flat, owners), (asking, askers) = _flat(points), _flat(queries)
        pairs = self.library.knn(flat, asking, count, owners, askers, batch_size=len(points))
        found = pairs[1].view(*queries.shape[:2], count) % points.shape[1]
        # It promises no order.
        squares = (rows(points, found) - queries[:, :, None]).square().sum(-1)
        return found.gather(2, squares.argsort(dim=2, stable=True))


def choose_search(name: SearchName, device: str) -> Search:
    """`auto` is our kernel on a CPU; on a GPU torch-cluster if installed, or else brute force."""
    if name == "torch-cluster" or (
        name == "auto" and device == "cuda" and find_spec("torch_cluster")
    ):
        return ClusterSearch()
    return DeviceSearch() if (name, device) == ("auto", "cuda") else HostSearch()
