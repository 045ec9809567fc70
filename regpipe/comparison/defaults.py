"""The defaults that `--help` shows, apart so that it need not import numpy."""

MIN_SHARE = 0.95  # of the compared points, that must be within the tolerance
REACH = 0.1  # of the target's diagonal: farther points are on something else
