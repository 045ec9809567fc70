"""Keeping the poses that scans came with, where no pair has found better ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regpipe.alignment.starts import Transforms
from regpipe.geometry.transforms import invert, transform_points


class Assembly(NamedTuple):
    """Scans in one frame."""

    transforms: Transforms
    reference: int  # the scan that sets the frame
    uncertainties: Mapping[int, float]  # of those that pairs, or the user, tie to that one


def refuted_scans(frame: Transforms, borne_out: Mapping[tuple[int, int], bool]) -> set[int]:
    """Those whose given pose none of their pairs bears out; and all, if that is half of them."""
    tested = {scan for pair in borne_out for scan in pair}
    right = {scan for pair, agrees in borne_out.items() if agrees for scan in pair}
    return set(frame) if tested and 2 * len(right) <= len(tested) else tested - right


def _carried(
    base: Transforms, other: Transforms, frame: Transforms, centres: Mapping[int, np.ndarray]
) -> Transforms:
    """`other` in `base`'s frame, by way of their two nearest scans, since given poses drift."""
    own, new = ([scan for scan in side if scan in frame] for side in (base, other))
    first, second = (np.array([centres[scan] for scan in side]) for side in (own, new))
    distances = np.linalg.norm(first[:, None] - second, axis=2)
    i, j = np.unravel_index(distances.argmin(), distances.shape)
    motion = base[own[i]] @ invert(frame[own[i]]) @ frame[new[j]] @ invert(other[new[j]])
    return {scan: motion @ transform for scan, transform in other.items()}


def assembled(
    parts: Sequence[Assembly],
    frame: Transforms,
    centres: np.ndarray,
    clash: Callable[[Transforms, Transforms], bool],
) -> list[Assembly]:
    """The first part that has a scan in `frame` takes in the others, unless the two `clash`."""
    placed = {scan: transform_points(pose, centres[scan]) for scan, pose in frame.items()}
    result: list[Assembly] = []
    first = None
    for part in parts:
        is_known = not frame.keys().isdisjoint(part.transforms)
        if is_known and first is not None:
            base = result[first]
            moved = _carried(base.transforms, part.transforms, frame, placed)
            if not clash(base.transforms, moved):
                result[first] = base._replace(transforms={**base.transforms, **moved})
                continue
        elif is_known:
            first = len(result)
        result.append(part)
    return result
