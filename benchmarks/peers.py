"""Other tools' usual pipelines, as functions from two arrays and a voxel size to a transform."""

import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.dependencies import import_open3d
from regpipe.errors import DependencyError
from regpipe.pipeline.search.runner import available_cores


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


@cache
def _kiss_process() -> subprocess.Popen[bytes]:
    python = os.environ.get("KISS_PYTHON", sys.executable)
    script = Path(__file__).with_name("kiss.py")
    return subprocess.Popen([python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def kiss_matcher_gicp(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    """In a process of its own, under KISS_PYTHON, since it has no wheel for our Python."""
    process = _kiss_process()
    assert process.stdin and process.stdout
    try:
        pickle.dump((source, target, voxel, available_cores()), process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, BrokenPipeError) as error:
        raise DependencyError(
            "KISS-Matcher did not run. Set KISS_PYTHON to a Python with kiss-matcher and small-gicp"
        ) from error
