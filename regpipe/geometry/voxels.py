"""Voxel averaging, and the voxel size that suits a scan."""

import numpy as np

from regpipe.geometry.jit import kernel

_REACH = 1 << 20  # cells from the origin along an axis: three coordinates fit in one int64
_SURVEYED_POINTS = 40_000


@kernel
def _sum_cells(
    points: np.ndarray, origin: np.ndarray, scale: float, slots: np.ndarray, sums: np.ndarray
) -> int:
    """Add each point to its cell's row (x, y, z, count). Returns the rows used, or -1 if full.

    `slots` is an open-addressing table of (cell key, row), a power of two long.
    """
    mask = len(slots) - 1
    used = 0
    for i in range(len(points)):
        x = (points[i, 0] - origin[0]) * scale
        y = (points[i, 1] - origin[1]) * scale
        z = (points[i, 2] - origin[2]) * scale
        if abs(x) + abs(y) + abs(z) >= _REACH - 1:
            continue
        key = int(x + _REACH) << 42 | int(y + _REACH) << 21 | int(z + _REACH)
        slot = ((key ^ key >> 31) * 0x2545F4914F6CDD1D >> 36) & mask
        while slots[slot, 0] != key and slots[slot, 0] != 0:
            slot = (slot + 1) & mask
        if slots[slot, 0] == 0:
            if used == len(sums):
                return -1
            slots[slot, 0], slots[slot, 1] = key, used
            used += 1
        row = slots[slot, 1]
        sums[row, 0] += x
        sums[row, 1] += y
        sums[row, 2] += z
        sums[row, 3] += 1
    return used


def voxel_means(
    points: np.ndarray, origin: np.ndarray, voxel: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean point of each occupied voxel, in voxels from `origin`, and its number of points.

    Points a million voxels away are strays, and are left out.
    """
    points = np.require(points, np.float64, ["C", "W"])
    capacity = 1 << min(len(points), 1 << 15).bit_length()
    while True:
        sums = np.zeros((capacity, 4))
        slots = np.zeros((2 * capacity, 2), np.int64)
        used = _sum_cells(points, origin, 1 / voxel, slots, sums)
        if used >= 0:
            return sums[:used, :3] / sums[:used, 3:], sums[:used, 3]
        capacity *= 4


def scattered(total: int, count: int) -> np.ndarray:
    """Up to `count` rising indices below `total`, evenly spread but in step with no scan line."""
    if total <= count:
        return np.arange(total)
    steps = np.arange(count)
    stride = total / count
    return (steps * stride).astype(np.int64) + (steps * 0.6180339887 % 1 * int(stride)).astype(
        np.int64
    )


def middle_and_reach(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The median point and the median distance from it, which strays and repeats cannot move."""
    for count in (512, len(points)):
        sample = points[scattered(len(points), count)]
        sample = sample[np.unique(sample @ [1.0, 0.7548776662, 0.5698402910], True)[1]]
        if len(sample) >= 64:
            break
    middle = np.median(sample, axis=0)
    return middle, float(np.median(np.linalg.norm(sample - middle, axis=1)))


def voxel_for_cells(
    points: np.ndarray, middle: np.ndarray, reach: float, cells: int
) -> tuple[float, float]:
    """The voxel at which the scan's surfaces fill `cells` voxels, and the finest that it supports.

    A sparse scan cannot fill that many; its voxel is then the finest, about its points' spacing.
    """
    sample = points
    if len(points) > _SURVEYED_POINTS:
        sample = points.take(scattered(len(points), _SURVEYED_POINTS), axis=0)
    tiny = reach / 1000
    distinct = voxel_means(sample, middle, tiny)[0]
    most = 0.7 * len(distinct)
    wanted = min(cells, most)
    size, zero = 50 * np.sqrt(5000 / wanted), np.zeros(3)
    for _ in range(12):
        means = voxel_means(distinct, zero, size)[0]
        # Cells count only where they have company, so that strays add no area.
        company = voxel_means(means, zero, 4.0)[1]
        filled = company[company >= 3].sum()
        too_fine = len(means) > 0.95 * len(distinct)
        step = 1.5 if too_fine else np.clip(np.sqrt(filled / wanted), 0.6, 2)
        size *= step
        if abs(step - 1) < 0.05:
            break
    voxel = float(size * tiny)
    return voxel, voxel * float(np.sqrt(wanted / (most * len(points) / len(sample))))
