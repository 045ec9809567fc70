"""A transform as text."""

import numpy as np


def matrix_text(transform: np.ndarray) -> str:
    # At map coordinates, a rotation's tenth decimal is a millimetre.
    decimals = 9 if abs(transform[:3, 3]).max() < 1e3 else 13
    cells = [[f"{value + 0:.{decimals}f}" for value in row] for row in transform]
    width = max(len(cell) for row in cells for cell in row) + 2
    return "\n".join("".join(cell.rjust(width) for cell in row) for row in cells)
