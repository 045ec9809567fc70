from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import regpipe

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def sample():
    """The sample pair: its files, its points and its true pose."""
    files = DATA / "scan_a.ply", DATA / "scan_b.ply"
    source, target = map(regpipe.read_points, files)
    truth = np.loadtxt(DATA / "scan_a_to_b.txt")
    return SimpleNamespace(files=files, source=source, target=target, truth=truth)
