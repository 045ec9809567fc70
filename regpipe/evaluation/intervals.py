"""95 % intervals. They treat pairs as independent, though pairs of one scene share scans."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

_UPPER = 0.975

Groups = Sequence[Sequence[float]]  # a figure is the mean of its groups' means


def share_interval(groups: Groups) -> tuple[float, float]:
    """Wilson's interval for outcomes of 0 or 1, which keeps a width where all pairs pass.

    Its count is that of one group whose mean is as precise as the mean over these groups.
    """
    share = float(np.mean([np.mean(group) for group in groups]))
    count = len(groups) ** 2 / sum(1 / len(group) for group in groups)
    pull = float(ndtri(_UPPER)) ** 2 / count
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def mean_interval(groups: Groups) -> tuple[float, float] | None:
    """Student's interval, or None with too few values to tell their spread."""
    arrays = [np.asarray(group, float) for group in groups]
    freedom = sum(len(array) - 1 for array in arrays)
    if not freedom:
        return None
    pooled = sum(len(array) * array.var() for array in arrays) / freedom
    variance = sum(
        (array.var(ddof=1) if len(array) > 1 else pooled) / len(array) for array in arrays
    )
    half = float(stdtrit(freedom, _UPPER) * np.sqrt(variance)) / len(arrays)
    mean = float(np.mean([array.mean() for array in arrays]))
    return mean - half, mean + half


def change_interval(groups: Groups) -> tuple[float, float]:
    """For changes of -1, 0 or 1: the intervals of the gains and of the losses, joined by
    Newcombe's rule. It keeps a width where no pair changed."""
    sides = [[[float(change == side) for change in group] for group in groups] for side in (1, -1)]
    gain, loss = (float(np.mean([np.mean(group) for group in side])) for side in sides)
    (least_gain, most_gain), (least_loss, most_loss) = map(share_interval, sides)
    # No pair is both, so the two shares are negatively correlated.
    opposed = (gain * loss / ((1 - gain) * (1 - loss))) ** 0.5 if gain * loss else 0.0
    down, up = (
        (a * a + b * b + 2 * opposed * a * b) ** 0.5
        for a, b in ((gain - least_gain, most_loss - loss), (most_gain - gain, loss - least_loss))
    )
    return gain - loss - down, gain - loss + up
