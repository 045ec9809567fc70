"""Whether fine-tuning helped."""

import numpy as np

from regpipe.evaluation.intervals import mean_interval


def gain_text(name: str, before: list[float], after: list[float]) -> str:
    """From a figure on each validation batch. Errors and losses should fall, and others rise."""
    interval = mean_interval([np.subtract(after, before).tolist()])
    better = -1 if name.endswith(("error", "loss")) else 1
    change = f"{name} went from {np.mean(before):.3f} to {np.mean(after):.3f}"
    if interval is None:
        return f"Too few validation data to tell whether fine-tuning helped: {change}."
    change += f" (95 % interval of the change: {interval[0]:+.3f} to {interval[1]:+.3f})"
    if min(better * end for end in interval) > 0:
        return f"Fine-tuning helped: {change}."
    if max(better * end for end in interval) < 0:
        return f"Fine-tuning did harm: {change}. Keep the starting weights."
    return f"Fine-tuning made no clear difference: {change}."
