"""A normal estimator beside PCA, on simulated scans that no training sees: RMS angle in degrees.

python benchmarks/scan_normals.py [WEIGHTS]
"""

import click
import numpy as np
from scipy.spatial import KDTree

from regpipe.datasets.simulated import HELD_OUT_SEED
from regpipe.models.weights import load_shape_weights
from regpipe.report.tables import markdown_table
from regpipe.shapes.data.simulated import Scan, simulated_scan
from regpipe.shapes.normals import patch_normals
from regpipe.shapes.runtime import predictor

_FIRST_SEED = 2 * HELD_OUT_SEED  # past the validation scans
_PROBES = 200
_KINDS = "part", "room", "street", "blob"
_NOISES = 0.0, 0.1, 0.3, 1.0  # in distances between neighbouring points
_NEIGHBOURS = 5, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256


def pca_normals(scan: Scan) -> list[np.ndarray]:
    """For each count of neighbours."""
    nearest = KDTree(scan.points).query(scan.points[scan.probes], max(_NEIGHBOURS))[1]
    patches = (scan.points[nearest[:, :count]] for count in _NEIGHBOURS)
    centred = (patch - patch.mean(1, keepdims=True) for patch in patches)
    return [np.linalg.eigh(patch.mT @ patch)[1][..., 0] for patch in centred]


def rms_angle(found: np.ndarray, true: np.ndarray) -> float:
    cosines = np.abs(np.sum(found * true, axis=1)).clip(0, 1)
    return float(np.degrees(np.sqrt(np.mean(np.arccos(cosines) ** 2))))


def cells(angles: np.ndarray) -> list[str]:
    own, pca = angles[0], angles[1:]
    best = f"{pca.min():.1f} (k = {_NEIGHBOURS[pca.argmin()]})"
    return [f"{own:.1f}", best, f"{1 - own / pca.min():.0%}"]


@click.command(help=__doc__)
@click.argument("weights", required=False)
@click.option("--scans", default=6, help="Of each kind and noise.")
def main(weights: str | None, scans: int) -> None:
    loaded = load_shape_weights(weights, "normals")
    predict, table, means = predictor(loaded), [], []
    for kind in _KINDS:
        for noise in _NOISES:
            angles = []
            for seed in range(_FIRST_SEED, _FIRST_SEED + scans):
                scan = simulated_scan(seed, _PROBES, kind, noise)
                at = scan.points[scan.probes]
                ours = patch_normals(scan.points, loaded.config.patch, predict, at)
                angles.append([rms_angle(n, scan.normals) for n in (ours, *pca_normals(scan))])
            means.append(np.mean(angles, axis=0))
            table.append([kind, f"{noise:g}", *cells(means[-1])])
    table.append(["All, at one k", "", *cells(np.mean(means, axis=0))])
    click.echo(markdown_table(["Kind", "Noise", "Network", "Best PCA", "Lower by"], table))


if __name__ == "__main__":
    main()
