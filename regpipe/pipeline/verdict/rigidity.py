"""Whether a change of scale or a mirror fits better than any rigid motion."""

from typing import NamedTuple

import numpy as np

from regpipe.geometry.contact import contact, dot, plane_jacobians
from regpipe.geometry.icp import Icp
from regpipe.geometry.motions import screw
from regpipe.geometry.shifts import best_shifts
from regpipe.geometry.surface import Surface, telling
from regpipe.geometry.transforms import flips, rigid, transform_points
from regpipe.geometry.voxels import scattered
from regpipe.pipeline.verdict.duel import Arena, refutes
from regpipe.pipeline.view import View

_SAMPLE = 700
_FEWEST = 30  # points in the overlap
_REACH = 3.0  # voxels
_TOLERANCES = (1.5, 1.5, 1.2, 1.0, 1.0, 0.8, 0.6, 0.5, 0.4, 0.3, 0.3)  # voxels, of each step
_NO_SCALE = 0.004  # after two steps, a change that grows into no error
_LINE = 0.003  # roughness below which a rim may be a LiDAR's ring, which grows with its sensor
_DAMPING = 1e-3  # a corner of three planes has no scale, and must keep its own
_BETTER, _BLUR_GAIN = 1.08, 6.0  # the ratio of fits that is no accident, and its rise with blur
_FAR_BETTER = 1.5  # a ratio of fits that no distortion reached in held-out rooms
_WIDE = 0.4  # overlap below which more distortion is allowed for
_MOST = 0.15  # of scale that descriptors bridge: beyond it the scan has shrunk into a corner
_MIRRORS = np.r_[1 - 2 * np.eye(3), -np.ones((1, 3))]
_MIRROR_SAMPLE = 200
_LARGER = 2.0  # ratio of areas
_PROBES, _VOTES, _APART = 100, 0.3, 6.0  # of the vote on a shift: points, their share, and voxels
_AS_GOOD = 0.95  # the share of a pose's fit that its mirror image needs for a duel


def _residuals(
    points: np.ndarray, normals: np.ndarray, target: Surface
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points that have a like surface nearby, its normals, and their signed gaps to it."""
    met = contact(target.grid, target.normals, points, _REACH)
    is_alike = (np.abs(dot(normals, met.normals)) > 0.7) | ~normals.any(axis=1)
    kept = (
        met.near
        & (met.aside < 1.2)
        & is_alike
        & (~target.rim | (target.roughness > _LINE))[met.partners]
    )
    gaps = dot(target.points[met.partners] - points, met.normals)
    return points[kept], met.normals[kept], gaps[kept]


class ScaleFit(NamedTuple):
    pose: np.ndarray  # with the scale in it
    factor: float = 1.0  # by which ICP would scale the source
    gain: float = 1.0  # how many times better it then fits
    blur: float = 0.0  # the misfit that remains, as a share of the overlap's radius


def scale_fit(source: Surface, target: Surface, pose: np.ndarray, free: np.ndarray) -> ScaleFit:
    chosen = telling(source.normals, _SAMPLE)
    points, normals = transform_points(pose, source.points[chosen]), source.normals[chosen]
    normals, scale = normals @ pose[:3, :3].T, 1.0
    met, met_normals, before = _residuals(points, normals, target)
    gaps, grown = before, pose
    for number, tolerance in enumerate(_TOLERANCES):
        if len(gaps) < _FEWEST or (number == 2 and abs(scale - 1) < _NO_SCALE):
            return ScaleFit(pose)
        weights = 1 / (1 + (gaps / tolerance) ** 2) ** 2
        centre = weights @ met / weights.sum()
        radius = np.sqrt(weights @ dot(met - centre, met - centre) / weights.sum()) + 1e-6
        arms = (met - centre) / radius
        rows = np.c_[plane_jacobians(arms, met_normals), dot(arms, met_normals)] * np.r_[free, True]
        system = rows.T * weights @ rows + _DAMPING * weights.sum() * np.eye(7)
        step = np.linalg.solve(system, rows.T * weights @ gaps)
        move, growth = screw(centre, np.r_[step[:3] / radius, step[3:6]]), 1 + step[6] / radius
        change = move @ rigid(growth * np.eye(3), (1 - growth) * centre)
        points, grown = transform_points(change, points), change @ grown
        normals, scale = normals @ move[:3, :3].T, scale * growth
        met, met_normals, gaps = _residuals(points, normals, target)
    noise = max(1.5 * np.median(np.abs(gaps)), 0.03) if len(gaps) else 1.0
    fits = [np.sum(1 / (1 + (each / noise) ** 2)) for each in (gaps, before)]
    return ScaleFit(grown, float(scale), float(fits[0] / fits[1]), float(noise / radius))


def scale_error(
    source: View, target: View, pose: np.ndarray, overlap: float, allowed: float
) -> float | None:
    """The factor that the source needs, where the scans show one beyond what is allowed."""
    _, factor, gain, blur = scale_fit(source.surface, target.surface, pose, source.free)
    # A noisy sensor also distorts, and over a small overlap that looks like a scale.
    least = allowed + blur * (1 if gain > _FAR_BETTER else max(1, _WIDE / (overlap + 0.01)))
    is_shown = least < abs(np.log(max(factor, 0.01))) < _MOST and gain > _BETTER + _BLUR_GAIN * blur
    return factor if is_shown else None


def _shifted(source: Surface, target: Surface, pose: np.ndarray) -> list[np.ndarray]:
    chosen = telling(source.normals, _PROBES)
    probes = transform_points(pose, source.points[chosen]), source.normals[chosen] @ pose[:3, :3].T
    shifts, _ = best_shifts(*probes, target, _VOTES, 2, _APART)
    return [rigid(np.eye(3), shift) @ pose for shift in shifts]


def is_mirrored(source: View, target: View, pose: np.ndarray) -> bool:
    """A mirror image fits rigidly only where the shape is about symmetric, and the plane of that
    symmetry is a principal one: of the overlap, or of the whole target."""
    moving, fixed = source.surface, target.surface
    chosen = scattered(len(moving.points), _MIRROR_SAMPLE)
    points = transform_points(pose, moving.points[chosen])
    shared = points[contact(fixed.grid, fixed.normals, points, 1.5).near]
    if len(shared) < _FEWEST:
        return False
    solver = Icp(moving.points[chosen], moving.normals[chosen], fixed.grid, fixed.normals)
    images = np.concatenate([flips(shared, _MIRRORS), flips(fixed.points[::4], _MIRRORS)]) @ pose
    if len(fixed.points) > _LARGER * len(moving.points):  # Its image may lie elsewhere in a plan.
        images = np.array(
            [*images, *(x for image in images[:3] for x in _shifted(moving, fixed, image))]
        )
    least = solver.fit(pose, 2.5, 1.5) / 2
    images = [
        solver.run(solver.run(image, 2.5, 1.5, 6), 1.5, 0.6, 4)
        for image in images
        if solver.fit(image, 2.5, 1.5) > least
    ]
    fits = [solver.fit(image, 1.5, 0.3) / solver.fit(pose, 1.5, 0.3) for image in images]
    if max(fits, default=0) < _AS_GOOD:
        return False
    chosen = scattered(len(moving.points), _SAMPLE)
    solver = Icp(moving.points[chosen], moving.normals[chosen], fixed.grid, fixed.normals)
    arena = Arena(source, target)
    own = arena.read(solver.run(pose, 1.5, 0.6, 4))
    best = [images[i] for i in np.argsort(fits)[:-4:-1] if fits[i] >= _AS_GOOD]
    return any(refutes(arena.read(solver.run(image, 1.5, 0.6, 4)), own) for image in best)
