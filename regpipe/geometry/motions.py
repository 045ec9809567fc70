"""Small motions of a surface, and how firmly it resists them."""

import numpy as np

from regpipe.geometry.contact import plane_jacobians
from regpipe.geometry.transforms import rigid


def stiffnesses(
    points: np.ndarray,
    normals: np.ndarray,
    other_normals: np.ndarray,
    shared: np.ndarray,
    free: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Of any small motion of the shared points, the least share that leaves the surface; and that
    motion, as a turn about their centre and a shift that together move them by 1.

    The share is 0 where the surface can slide or spin. Each scan gives one of the two normals, so
    that their noise, which would pass for relief, cancels. `shared` is a (K, N) mask, and `free`
    one of the six motions.
    """
    weights = (shared / shared.sum(axis=1, keepdims=True).clip(1))[..., None]
    points = points - np.sum(weights * points, axis=1, keepdims=True)
    rows, other_rows = plane_jacobians(points, normals), plane_jacobians(points, other_normals)
    response, spread = (weights * rows).mT @ other_rows, (weights * points).mT @ points
    motion = np.tile(np.eye(6), (len(shared), 1, 1))
    motion[:, :3, :3] = (1 + np.trace(spread, axis1=1, axis2=2))[:, None, None] * np.eye(3) - spread
    response, motion = (matrix[:, free][:, :, free] for matrix in (response, motion))
    whiten = np.linalg.inv(np.linalg.cholesky(motion))
    shares, ways = np.linalg.eigh(whiten @ (response + response.mT) @ whiten.mT / 2)
    return shares[:, 0].clip(0), (whiten.mT @ ways)[:, :, 0] @ np.eye(6)[free]


def weakest_motion(
    points: np.ndarray, normals: np.ndarray, other_normals: np.ndarray, free: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """For one set of points: its stiffness, its centre and its easiest motion."""
    everywhere = np.ones((1, len(points)), bool)
    shares, ways = stiffnesses(points[None], normals[None], other_normals[None], everywhere, free)
    return float(shares[0]), points.mean(axis=0), ways[0]


def screw(centre: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """The transform after a unit of time at a steady turn about `centre` and a steady shift."""
    angle = np.linalg.norm(motion[:3]) + 1e-12
    x, y, z = motion[:3] / angle
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    sin, versine = np.sin(angle), 1 - np.cos(angle)
    rotation = np.eye(3) + sin * cross + versine * cross @ cross
    swept = np.eye(3) + versine / angle * cross + (1 - sin / angle) * cross @ cross
    return rigid(rotation, centre - rotation @ centre + swept @ motion[3:])


def small_motion(transform: np.ndarray) -> np.ndarray:
    """(6,): the turn and the shift of a transform that is near the identity."""
    skew = (transform[:3, :3] - transform[:3, :3].T) / 2
    return np.r_[skew[2, 1], skew[0, 2], skew[1, 0], transform[:3, 3]]


def adjoint(matrix: np.ndarray) -> np.ndarray:
    """(6, 6): takes a small motion into the frame that a rigid or scaling matrix maps into."""
    rotation = matrix[:3, :3] / np.cbrt(np.linalg.det(matrix[:3, :3]))
    lever = np.cross(matrix[:3, 3], rotation, axisb=0, axisc=0)
    return np.block([[rotation, np.zeros((3, 3))], [lever, matrix[:3, :3]]])


def expected_error(covariance: np.ndarray, points: np.ndarray) -> float:
    """The RMS distance by which a small motion of that covariance moves the points."""
    moves = plane_jacobians(*np.broadcast_arrays(points[:, None], np.eye(3))).reshape(-1, 6)
    return float(np.sqrt(np.sum(moves @ covariance * moves) / len(points)))
