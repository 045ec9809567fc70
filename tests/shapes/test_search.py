import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from regpipe import DependencyError
from regpipe.geometry.sampling import KernelSearch
from regpipe.shapes.models import search


@pytest.fixture(params=["kernel", "torch-cluster"])
def backend(request):
    if request.param == "torch-cluster":
        pytest.importorskip("torch_cluster")
    return search.choose_search(request.param, "cpu")


def clouds(size):
    return np.random.default_rng(size).normal(size=(3, size, 3)).astype(np.float32)


@pytest.mark.parametrize(("size", "count"), [(1024, 192), (1000, 333), (77, 77), (5, 1)])
def test_each_sample_is_the_farthest_point(backend, size, count):
    points = clouds(size)
    chosen = backend.farthest(torch.tensor(points), count).numpy()
    assert chosen.shape == (3, count)
    for cloud, picks in zip(points, chosen, strict=True):
        gaps = np.minimum.accumulate(cdist(cloud[picks], cloud))
        assert picks.tolist() == [0, *gaps[:-1].argmax(1)]


@pytest.mark.parametrize(("size", "count"), [(1024, 20), (1000, 64), (40, 40), (65, 3), (1, 1)])
def test_neighbours_are_exact_and_sorted(backend, size, count):
    points, queries = clouds(size), clouds(50)
    found = backend.nearest(torch.tensor(points), torch.tensor(queries), count).numpy()
    for cloud, asked, indices in zip(points, queries, found, strict=True):
        distances = cdist(asked, cloud)
        ours = np.take_along_axis(distances, indices, 1)
        np.testing.assert_allclose(ours, np.sort(distances)[:, :count], atol=1e-6)


def test_ties_go_to_the_lower_index():
    points = np.zeros((1, 200, 3), np.float32)
    points[0, 150] = 1
    assert KernelSearch().farthest(points, 3).tolist() == [[0, 150, 0]]
    assert KernelSearch().nearest(points, points[:, 150:151], 4).tolist() == [[[150, 0, 1, 2]]]


def test_impossible_searches_are_refused():
    with pytest.raises(ValueError, match="6 of 5"):
        KernelSearch().farthest(clouds(5), 6)
    with pytest.raises(ValueError, match="finite"):
        KernelSearch().nearest(clouds(5) * np.nan, clouds(5), 2)


def test_auto_takes_torch_cluster_only_for_cuda(monkeypatch):
    monkeypatch.setattr(search, "ClusterSearch", lambda: "cluster")
    for installed, device in ((True, "cuda"), (True, "cpu"), (False, "cuda")):
        monkeypatch.setattr(search, "find_spec", lambda name, installed=installed: installed)
        chosen = search.choose_search("auto", device)
        assert (chosen == "cluster") == (installed and device == "cuda")


def test_a_missing_torch_cluster_names_its_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_cluster", None)
    with pytest.raises(DependencyError, match="--no-build-isolation"):
        search.choose_search("torch-cluster", "cpu")
