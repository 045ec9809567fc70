"""The joint adjustment: the poses that suit all pairs' fits best, each by its own covariance."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from regpipe.alignment.edges import Pair, relative_pose
from regpipe.alignment.overlap import Poses
from regpipe.geometry.motions import adjoint, screw, small_motion
from regpipe.geometry.transforms import invert

_STEPS = 8
_OUTLIER = 3.0  # standard deviations of a fit's misclosure, at which it weighs a half
_BLOCK = 64  # scans whose covariances are solved for at once


class PairFit(NamedTuple):
    pair: Pair
    pose: np.ndarray
    information: np.ndarray  # (6, 6) of a motion before the pose: in the source's frame

    def misclosure(self, poses: Poses) -> np.ndarray:
        """(6,): the motion of the source from where this fit puts it to where `poses` do."""
        return small_motion(invert(self.pose) @ relative_pose(poses, self.pair))


def _design(poses: Poses, fits: Sequence[PairFit]) -> sparse.csc_array:
    """How each fit's misclosure follows a small motion of each scan in its own frame."""
    columns = {scan: column for column, scan in enumerate(poses)}
    blocks = [
        block
        for fit in fits
        for block in (np.eye(6), -adjoint(relative_pose(poses, fit.pair[::-1])))
    ]
    places = [columns[scan] for fit in fits for scan in fit.pair], range(0, len(blocks) + 1, 2)
    return sparse.bsr_array((np.array(blocks), *places), (6 * len(fits), 6 * len(poses))).tocsc()


def _weights(fits: Sequence[PairFit], misclosures: np.ndarray, count: int) -> sparse.bsr_array:
    """The fits' information, less for a blunder, and for all if loops close worse than it says.

    `count` is the number of unknowns that a fit has.
    """
    informations = np.array([fit.information for fit in fits])
    squares = np.einsum("ni,nij,nj->n", misclosures, informations, misclosures) / count
    variances = max(float(np.median(squares)), 1.0) + squares / _OUTLIER**2
    places = np.arange(len(fits)), np.arange(len(fits) + 1)
    return sparse.bsr_array((informations / variances[:, None, None], *places))


def _marginals(system: SuperLU, unknown: np.ndarray) -> np.ndarray:
    """(N, 6, 6): the inverse's diagonal blocks. `unknown` is the (N, 6) mask of its rows."""
    covariances, (scans, ways) = np.zeros((len(unknown), 6, 6)), np.nonzero(unknown)
    for first in range(0, len(unknown), _BLOCK):
        own = np.flatnonzero((scans >= first) & (scans < first + _BLOCK))
        if len(own):
            block = system.solve(np.eye(len(scans), len(own), -own[0]))[own]
            i, j = np.nonzero(scans[own, None] == scans[own])
            covariances[scans[own[i]], ways[own[i]], ways[own[j]]] = block[i, j]
    return covariances


def adjust_poses(
    poses: Poses, fits: Sequence[PairFit], held: Collection[int], free: np.ndarray
) -> tuple[Poses, dict[int, np.ndarray]]:
    """The poses, and each one's covariance in its scan's frame. Fits must tie all to the `held`."""
    unknown = np.outer([scan not in held for scan in poses], free)
    if not unknown.any():
        return poses, {scan: np.zeros((6, 6)) for scan in poses}
    motions = np.zeros(unknown.shape)
    for _ in range(_STEPS):
        misclosures = np.array([fit.misclosure(poses) for fit in fits])
        design = _design(poses, fits)[:, np.flatnonzero(unknown)]
        weighted = design.T @ _weights(fits, misclosures, int(free.sum()))
        system = splu(sparse.csc_array(weighted @ design))
        motions[unknown] = -system.solve(weighted @ misclosures.ravel())
        poses = {
            scan: pose @ screw(np.zeros(3), motion)
            for (scan, pose), motion in zip(poses.items(), motions, strict=True)
        }
    return poses, dict(zip(poses, _marginals(system, unknown), strict=True))
