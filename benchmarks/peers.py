"""Other tools' usual pipelines, as functions from two arrays and a voxel size to a transform."""

from typing import Any

import numpy as np

from regpipe.dependencies import import_open3d, needs_extra
from regpipe.geometry.transforms import rigid
from regpipe.pipeline.search.runner import available_cores

# KISS-Matcher and small_gicp have limits and tolerances in metres, so every scan is scaled to the
# voxel size that they were given on 3DMatch.
_VOXEL = 0.05


def fpfh(points: np.ndarray, voxel: float) -> tuple[Any, Any]:
    o3d = import_open3d()
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)).voxel_down_sample(voxel)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
    cloud.orient_normals_towards_camera_location()
    search = o3d.geometry.KDTreeSearchParamHybrid(5 * voxel, 100)
    return cloud, o3d.pipelines.registration.compute_fpfh_feature(cloud, search)


def open3d_fpfh(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    """FPFH, RANSAC and point-to-plane ICP, with the radii and checkers of Open3D's tutorial."""
    return open3d_described(fpfh(source, voxel), fpfh(target, voxel), voxel)


def open3d_described(source: tuple[Any, Any], target: tuple[Any, Any], voxel: float) -> np.ndarray:
    o3d = import_open3d()
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)  # it warns on stdout
    registration = o3d.pipelines.registration
    (moving, moving_features), (fixed, fixed_features) = source, target
    coarse = registration.registration_ransac_based_on_feature_matching(
        moving,
        fixed,
        moving_features,
        fixed_features,
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
        ],
        criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    to_plane = registration.TransformationEstimationPointToPlane()
    fine = registration.registration_icp(moving, fixed, voxel, coarse.transformation, to_plane)
    return np.array(fine.transformation)


def kiss_matcher_gicp(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    with needs_extra("peers"):
        import kiss_matcher
        import small_gicp

    scale = _VOXEL / voxel
    source, target = source * scale, target * scale
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(_VOXEL))
    coarse = matcher.estimate(source.astype(np.float32), target.astype(np.float32))
    fine = small_gicp.align(
        target,
        source,
        rigid(coarse.rotation, coarse.translation),
        downsampling_resolution=_VOXEL,
        max_correspondence_distance=2 * _VOXEL,
        num_threads=available_cores(),
    ).T_target_source
    return rigid(fine[:3, :3], fine[:3, 3] / scale)
