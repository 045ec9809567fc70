"""The colours that the page and the picture share."""

import colorsys

STATUS = {"aligned": "#15803d", "ambiguous": "#b45309", "failed": "#b91c1c"}
INK, MUTED, BACKDROP = "#1c2430", "#5d6877", "#f4f6f9"
NO_OVERLAP = "#c6ccd5"
RESIDUALS = ["#1f4e9e", "#2a9db5", "#e9c23a", "#e8732a", "#b3152b"]
RESIDUAL_STEPS = 10  # in a still picture, whose palette is small
DEVIATIONS = ["#1f3e9e", "#3aa6dd", "#5cb870", "#f0c030", "#b3152b"]  # inside, none, outside
DEVIATION_STEPS = 16  # on each side of 0
MATCH = "#c4009e"  # unlike either scan of a pair
DARKEST = 0.5  # of a scan's colour, on a surface that faces away from the light

# The first two stay apart for colour-blind readers.
_SCANS = ["#ffa630", "#3d9df5", "#35c48d", "#f0609e", "#9d7bf5", "#e3d327", "#f2543d", "#37d0dd"]


def scan_colour(index: int) -> str:
    if index < len(_SCANS):
        return _SCANS[index]
    # Steps of the golden ratio never repeat a hue.
    channels = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.45 + 0.15 * (index % 3), 0.9)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
