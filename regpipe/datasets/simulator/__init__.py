"""Simulated scans with exact poses.

`simulate` draws a room, a street or an object and views of it, and `simulate_set` does so for
parts, land and the other `SET_KINDS`. `simulate_case` gives a pair with the verdict that it
deserves. For a scene of your own, pass solids to `build_scene` and the result to `scan`:

    wall = build_scene([Solid(BOX, centre=(2, 0, 0), size=(0.1, 9, 9))])
    view = scan(wall, depth_camera(noise=0.002), look_at((0, 0, 0), (1, 0, 0)))
"""

from regpipe.datasets.simulator.cases import CASE_KINDS, Case, simulate_case
from regpipe.datasets.simulator.raycast import cast_rays
from regpipe.datasets.simulator.rooms import add_room
from regpipe.datasets.simulator.scan_sets import SET_KINDS, simulate_set
from regpipe.datasets.simulator.sensors import (
    Sensor,
    View,
    depth_camera,
    look_at,
    scan,
    scan_sweep,
    spinning_lidar,
)
from regpipe.datasets.simulator.solids import (
    BOX,
    CYLINDER,
    ELLIPSOID,
    ROUNDED_BOX,
    TORUS,
    Scene,
    Site,
    Solid,
    build_scene,
)
from regpipe.datasets.simulator.views import Kind, random_scene, simulate

__all__ = [
    "BOX",
    "CASE_KINDS",
    "CYLINDER",
    "ELLIPSOID",
    "ROUNDED_BOX",
    "SET_KINDS",
    "TORUS",
    "Case",
    "Kind",
    "Scene",
    "Sensor",
    "Site",
    "Solid",
    "View",
    "add_room",
    "build_scene",
    "cast_rays",
    "depth_camera",
    "look_at",
    "random_scene",
    "scan",
    "scan_sweep",
    "simulate",
    "simulate_case",
    "simulate_set",
    "spinning_lidar",
]
