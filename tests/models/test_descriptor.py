import json

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from regpipe import InputError
from regpipe.config import load_config
from regpipe.geometry.patches import cut_patches, frames_about, patch_axes
from regpipe.geometry.surface import build_surface
from regpipe.geometry.transforms import random_rotation
from regpipe.geometry.voxels import voxel_means
from regpipe.models.descriptor import Descriptor
from regpipe.models.export import to_weights
from regpipe.models.point_tnt import EdgeLayer, TransformerLayer
from regpipe.models.runtime import onnx_runner, torch_runner
from regpipe.models.weights import DEFAULT_WEIGHTS, load_weights, save_weights
from regpipe.training.descriptor import DescriptorRecipe


@pytest.fixture(scope="module")
def cloud(sample):
    return voxel_means(sample.source, np.zeros(3), 0.05)[0]


def patches_of(points, centres, config):
    surface = build_surface(points)
    axes = patch_axes(surface.grid, surface.normals, centres, config.radius)
    axes *= np.sign(np.sum(axes * -centres, axis=1, keepdims=True))
    return cut_patches(surface.grid, surface.normals, centres, frames_about(axes), config)


def in_space(compasses, frames):
    return frames[:, :2].transpose(0, 2, 1) @ compasses


@pytest.mark.parametrize("seed", range(3))
def test_invariance_to_rotation_and_point_order(cloud, seed):
    rng = np.random.default_rng(seed)
    weights, rotation = load_weights(), random_rotation(rng)
    run, centres = onnx_runner(weights), rng.permutation(cloud)[:100]
    before, frames = patches_of(cloud, centres, weights.config.patch)
    after, turned = patches_of(
        rng.permutation(cloud) @ rotation.T, centres @ rotation.T, weights.config.patch
    )
    (first, compass, _), (second, turned_compass, _) = run(before), run(after)
    np.testing.assert_allclose(np.linalg.norm(first, axis=1), 1, atol=1e-5)
    # Rounding can swap two points that are equally far, in the odd patch.
    assert np.quantile(np.linalg.norm(first - second, axis=1), 0.85) < 0.01
    assert np.median(np.linalg.norm(first - np.roll(first, 1, axis=0), axis=1)) > 0.5
    errors = rotation @ in_space(compass, frames) - in_space(turned_compass, turned)
    assert np.quantile(np.linalg.norm(errors, axis=(1, 2)), 0.85) < 0.02


def test_the_runtime_agrees_with_torch(cloud):
    weights = load_weights()
    patches, _ = patches_of(cloud, cloud[:37], weights.config.patch)
    for ours, reference in zip(
        onnx_runner(weights)(patches), torch_runner(weights, "cpu")(patches), strict=True
    ):
        np.testing.assert_allclose(ours, reference, atol=2e-4)


def test_the_edge_layer_is_a_transformer_layer():
    torch.manual_seed(0)
    layer, tokens = EdgeLayer(8, 2, 4, 2), torch.randn(30, 10, 8)
    expected = TransformerLayer.forward(layer, tokens)
    torch.testing.assert_close(layer(tokens.permute(2, 1, 0)).permute(2, 1, 0), expected)


def test_the_papers_recipe_exports(cloud, tmp_path):
    torch.manual_seed(0)
    model = Descriptor(load_config(DescriptorRecipe(), "descriptor-paper").model)
    assert 3.5e6 < sum(p.numel() for p in model.parameters()) < 4.5e6
    save_weights(tmp_path / "paper.safetensors", to_weights(model, {}))
    weights = load_weights(tmp_path / "paper.safetensors")
    assert weights.config == model.config
    patches, _ = patches_of(cloud, cloud[:3], weights.config.patch)
    ours, reference = onnx_runner(weights)(patches), torch_runner(weights, "cpu")(patches)
    np.testing.assert_allclose(ours[0], reference[0], atol=2e-4)


def test_the_shipped_weights():
    weights = load_weights()
    patch = weights.config.patch
    assert (patch.points, patch.anchors, patch.neighbours) == (256, 48, 10)
    assert weights.config == load_config(DescriptorRecipe(), "descriptor").model
    assert DEFAULT_WEIGHTS.stat().st_size < 5e6
    assert b"site-packages" not in weights.graph


def test_unusable_weights_are_named(tmp_path):
    cut, foreign, newer = (tmp_path / name for name in ("cut", "foreign", "newer"))
    cut.write_bytes(DEFAULT_WEIGHTS.read_bytes()[:100_000])
    save_file({"w": np.zeros(3)}, foreign)
    save_file({"w": np.zeros(3)}, newer, {"regpipe": json.dumps({"format_version": 2})})
    causes = {cut: "cut off", foreign: "not weights", newer: "newer", tmp_path / "none": "no such"}
    for path, cause in causes.items():
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            load_weights(path)
