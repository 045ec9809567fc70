"""What the geometry and the matches say about each candidate pose."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, dot, plane_jacobians
from regpipe.geometry.transforms import invert
from regpipe.geometry.viewpoints import clearances
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.estimate import inliers
from regpipe.pipeline.match import Matches
from regpipe.pipeline.verdict.agreement import agreement
from regpipe.pipeline.view import View

_NEAR = 2.5  # voxels


class Evidence(NamedTuple):
    """A value a pose. Areas are shares of the smaller scan, averaged over both directions."""

    shared: np.ndarray  # area that lies on the other surface
    tight: np.ndarray  # the part of it that fits closely
    rough: np.ndarray  # the part of it that is not flat
    opposed: np.ndarray  # the part of it that the two scans saw from opposite sides
    beside: np.ndarray  # area that runs along the other surface, but off it
    crossing: np.ndarray  # area that cuts through the other surface
    intruding: np.ndarray  # area in space that the other scan saw to be empty
    least_intruding: np.ndarray  # the same in the better direction, should a viewpoint be wrong
    stiffness: np.ndarray  # how firmly the shared area resists its easiest motion: 0 to 1/3
    inliers: np.ndarray  # matches that the pose explains
    inlier_weight: np.ndarray  # their weights' sum
    met: np.ndarray  # keypoints that the pose brings together
    likeness: np.ndarray  # of their descriptors
    compass_likeness: np.ndarray  # of their compasses, under the pose's rotation
    commonness: np.ndarray  # their likeness to any keypoint
    keypoints: np.ndarray  # of the smaller scan


def stiffness(
    points: np.ndarray, normals: np.ndarray, other_normals: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """Of any small motion of the shared points, the least share that leaves the surface.

    It is 0 where the surface can slide or spin. Each scan gives one of the two normals, so that
    their noise, which would pass for relief, cancels. `shared` is a (K, N) mask.
    """
    weights = (shared / shared.sum(axis=1, keepdims=True).clip(1))[..., None]
    points = points - np.sum(weights * points, axis=1, keepdims=True)
    response = (weights * plane_jacobians(points, normals)).mT @ plane_jacobians(
        points, other_normals
    )
    spread = (weights * points).mT @ points
    motion = np.tile(np.eye(6), (len(shared), 1, 1))
    motion[:, :3, :3] = (1 + np.trace(spread, axis1=1, axis2=2))[:, None, None] * np.eye(3) - spread
    whiten = np.linalg.inv(np.linalg.cholesky(motion))
    return np.linalg.eigvalsh(whiten @ (response + response.mT) @ whiten.mT / 2)[:, 0].clip(0)


def _one_way(moving: View, fixed: View, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first seven areas in cells, as (7, K), and the stiffness."""
    cells = len(moving.surface.points)
    chosen = scattered(cells, int(np.clip(cells // 8, 600, 4000)))
    turns, shifts = poses[:, :3, :3].mT, poses[:, None, :3, 3]
    points = moving.surface.points[chosen] @ turns + shifts
    normals = moving.surface.normals[chosen] @ turns
    near, partners, other_normals, height, aside = contact(
        fixed.surface.grid, fixed.surface.normals, points, _NEAR
    )
    cos = dot(normals, other_normals)
    over = near & (aside < 1)  # and so not past the surface's edge
    shared = over & (height < 0.8) & (np.abs(cos) > 0.75)
    other_normals *= np.sign(cos)[..., None]
    own_side = dot(moving.depths.viewpoint[None] @ turns + shifts - points, normals)
    ahead = clearances(fixed.depths, points.reshape(-1, 3)).reshape(near.shape)
    roughness = np.minimum(moving.surface.roughness[chosen], fixed.surface.roughness[partners])
    masks = [
        shared,
        shared & (height < 0.25),
        shared & (roughness > 0.02),
        shared & (own_side * dot(fixed.depths.viewpoint - points, normals) < 0),
        over & (height > 1.2),
        over & (height < 1.2) & (np.abs(cos) < 0.5),
        ~near & (ahead > 3) & np.isfinite(ahead),
    ]
    areas = np.sum(masks, axis=2) * (cells / len(chosen))
    return areas, stiffness(points, normals, other_normals, shared)


def gather(source: View, target: View, matches: Matches, poses: list[np.ndarray]) -> Evidence:
    forth, forth_stiffness = _one_way(source, target, np.array(poses))
    back, back_stiffness = _one_way(target, source, np.array([invert(pose) for pose in poses]))
    cells = min(len(source.surface.points), len(target.surface.points))
    keypoints = min(len(source.features.keypoints), len(target.features.keypoints))
    explained = np.array([inliers(matches, pose) for pose in poses])
    return Evidence._make(
        [
            *(forth + back) / (2 * cells),
            np.minimum(forth[-1], back[-1]) / cells,
            (forth_stiffness + back_stiffness) / 2,
            explained.sum(axis=1),
            explained @ matches.weights,
            *agreement(source.features, target.features, np.array(poses)),
            np.full(len(poses), keypoints),
        ]
    )
