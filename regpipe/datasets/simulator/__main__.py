"""Write the sample pair: `python -m regpipe.datasets.simulator data`."""

from pathlib import Path

import click
import numpy as np

from regpipe.datasets.simulator.sensors import depth_camera, look_at, scan_sweep
from regpipe.datasets.simulator.views import random_scene, simulate
from regpipe.io import write_points

_SEED = 10**9 + 517  # A well-furnished room that no training sees, with about half in common.
_POINTS = 16_000  # Keeps a file under 400 KB.


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write scan_a.ply, scan_b.ply and the matrix scan_a_to_b.txt into FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    first, second = simulate("room", _SEED)
    # Noise but no lens distortion, so that the true pose is also the one that fits best.
    scene, camera = random_scene("room", _SEED), depth_camera(noise=0.003, grazing=0.15)
    rng = np.random.default_rng(_SEED)
    for seed, (name, view) in enumerate([("scan_a.ply", first), ("scan_b.ply", second)]):
        sweep = [view.pose @ look_at((0, 0, 0), (1, side, 0)) for side in (-0.15, 0, 0.15)]
        points = scan_sweep(scene, camera, sweep, seed, voxel=0.02).points
        write_points(folder / name, rng.permutation(points)[:_POINTS])
    np.savetxt(folder / "scan_a_to_b.txt", np.linalg.inv(second.pose) @ first.pose, fmt="%.9f")


if __name__ == "__main__":
    main()
