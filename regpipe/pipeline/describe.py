"""Stage: a descriptor for each neighbourhood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from regpipe.dependencies import import_open3d
from regpipe.geometry.grid import nearest
from regpipe.geometry.patches import PatchConfig
from regpipe.models.runtime import load_network
from regpipe.open3d_state import open3d_call
from regpipe.pipeline.patches import Neighbourhoods
from regpipe.pipeline.stage import StageConfig

_FPFH_RADIUS = 5.0  # voxels, as Open3D's tutorial has it


@dataclass(frozen=True)
class DescribeConfig(StageConfig):
    method: str = "point-tnt"
    weights: str | None = None  # the shipped ones if unset
    device: Literal["cpu", "cuda"] = "cpu"


class Features(NamedTuple):
    """A row a keypoint."""

    keypoints: np.ndarray  # (B, 3)
    frames: np.ndarray  # (B, 3, 3): rows x, y and the axis
    descriptors: np.ndarray  # (B, D) of unit length
    compasses: np.ndarray  # (B, 2, C): vectors in the frame's x and y; C may be 0
    facing: np.ndarray  # (B,): log odds that the axis points to the sensor's side; 0 if unknown

    @classmethod
    def plain(cls, around: Neighbourhoods, descriptors: np.ndarray) -> Features:
        """For a descriptor that tells neither direction nor side."""
        lengths = np.linalg.norm(descriptors, axis=1, keepdims=True).clip(1e-12)
        count = len(descriptors)
        return cls(
            around.keypoints,
            around.frames,
            (descriptors / lengths).astype(np.float32),
            np.zeros((count, 2, 0), np.float32),
            np.zeros(count, np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence[Features]) -> Features:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def rows(self, chosen: np.ndarray | slice) -> Features:
        return Features(*(column[chosen] for column in self))


def point_tnt(around: Neighbourhoods, config: DescribeConfig) -> Features:
    network = load_network(config.weights, config.device)
    return Features(around.keypoints, around.frames, *network.run(around.patches))


def fpfh(around: Neighbourhoods, config: DescribeConfig) -> Features:
    o3d, surface = import_open3d(), around.surface
    points, normals = surface.points.astype(np.float64), surface.normals.astype(np.float64)
    # FPFH depends on the normals' signs. Turning them to the scan's middle needs no sensor.
    normals *= np.where(np.sum(normals * points, axis=1, keepdims=True) > 0, -1, 1)
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.normals = o3d.utility.Vector3dVector(normals)
    wanted, rows = np.unique(
        nearest(surface.grid, around.keypoints, 2).clip(0), return_inverse=True
    )
    with open3d_call():
        search = o3d.geometry.KDTreeSearchParamHybrid(_FPFH_RADIUS, 100)
        feature = o3d.pipelines.registration.compute_fpfh_feature(cloud, search, wanted.tolist())
    return Features.plain(around, np.sqrt(np.asarray(feature.data).T[rows]))


def patch_shape(config: DescribeConfig) -> PatchConfig:
    """The patches that this descriptor was trained on."""
    if config.method == "point-tnt":
        return load_network(config.weights, config.device).patch
    return PatchConfig()


METHODS = {"point-tnt": point_tnt, "fpfh": fpfh}
