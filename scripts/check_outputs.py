"""Load what regpipe writes with PDAL, PCL, Open3D and pye57, and compare it with the truth.

    python scripts/check_outputs.py

It needs `pdal` (conda-forge) and PCL's tools (Debian's pcl-tools) on the PATH.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import laspy
import numpy as np
import pye57
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

from regpipe.dependencies import import_open3d
from regpipe.geometry.transforms import random_pose, transform_points
from regpipe.io import Cloud, write_cloud, write_moved
from regpipe.io.formats import open_stream, write_stream
from regpipe.io.merged import Part, merge

TOOLS = ("pdal", "pcl_ply2pcd", "pcl_convert_pcd_ascii_binary")
TOLERANCE = 1e-5
RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-0.1, 0.1, (500, 3)).astype("f4").astype(float)
INTENSITY = np.linspace(0, 1, len(POINTS), dtype="f4")
POSE = random_pose(RNG, 5)
MOVED = transform_points(POSE, POINTS)

Checks = Iterator[tuple[str, bool]]


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout


def is_moved(points: np.ndarray) -> bool:
    return points.shape == MOVED.shape and bool(np.abs(points - MOVED).max() < TOLERANCE)


def pdal_table(path: Path) -> np.ndarray:
    table = path.with_name(f"{path.name}.csv")
    run("pdal", "translate", path, table, "--writers.text.precision=9")
    return np.genfromtxt(table, delimiter=",", names=True)


def pdal_points(path: Path) -> np.ndarray:
    table = pdal_table(path)
    return np.stack([table[axis] for axis in "XYZ"], axis=1)


def pdal_header(path: Path) -> dict[str, Any]:
    return json.loads(run("pdal", "info", "--metadata", path))["metadata"]


def pdal_system(path: Path) -> pyproj.CRS:
    return pyproj.CRS(pdal_header(path)["srs"]["compoundwkt"])


def pcl_points(path: Path) -> tuple[np.ndarray, bool]:
    """As PCL loads them, and whether they are floats that its viewer would leave in place."""
    loaded, text = (path.with_name(f"{path.name}.{step}.pcd") for step in "ab")
    if path.suffix == ".ply":
        run("pcl_ply2pcd", path, loaded)
    else:
        shutil.copy(path, loaded)
    run("pcl_convert_pcd_ascii_binary", loaded, text, 0, 9)
    header, _, rows = text.read_text().partition("DATA ascii\n")
    is_plain = "SIZE 4 4 4" in header and "VIEWPOINT 0 0 0 1 0 0 0" in header
    return np.loadtxt(rows.splitlines())[:, :3], is_plain


def moved_clouds(folder: Path) -> Checks:
    for suffix in (".ply", ".pcd", ".laz", ".e57"):
        source, out = folder / f"small{suffix}", folder / f"moved{suffix}"
        write_cloud(source, Cloud(POINTS, {"intensity": INTENSITY}))
        write_moved(source, POSE, out)
        if suffix != ".e57":
            yield f"PDAL loads a moved {suffix}", is_moved(pdal_points(out))
        if suffix in (".ply", ".pcd"):
            found = np.asarray(import_open3d().io.read_point_cloud(str(out)).points)
            yield f"Open3D loads a moved {suffix}", is_moved(found)
            found, is_plain = pcl_points(out)
            yield f"PCL loads a moved {suffix} as floats, unposed", is_moved(found) and is_plain
    with pye57.E57(str(out)) as file:
        scan, header = file.read_scan(0, ignore_missing_fields=True), file.get_header(0)
        found = np.stack([scan[f"cartesian{axis}"] for axis in "XYZ"], axis=1)
        yield "pye57 loads a moved .e57", is_moved(found)
        stated = header.xMinimum, header.rowMaximum, header.intensityMaximum
        expected = POINTS[:, 0].min(), len(POINTS) - 1, 1
        yield "pye57 finds its bounds and limits", np.allclose(stated, expected)
    if "readers.e57" in run("pdal", "--drivers"):
        yield "PDAL loads a moved .e57", is_moved(pdal_points(out))
        yield "PDAL spreads its intensity", bool(np.ptp(pdal_table(out)["Intensity"]) > 65000)


def survey(path: Path, keys: dict[int, int]) -> Path:
    """A LAS 1.2 with GeoTIFF keys, adjusted GPS time and a scan angle."""
    las, directory = laspy.create(point_format=1), GeoKeyDirectoryVlr()
    directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    directory.geo_keys_header.number_of_keys = len(keys)
    las.vlrs.append(directory)
    las.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    las.xyz = POINTS * 1000
    las.gps_time, las.scan_angle_rank = np.full(len(POINTS), 2.5e8), np.full(len(POINTS), -15)
    las.write(path)
    return path


def reference_systems(folder: Path) -> Checks:
    feet = survey(folder / "feet.las", {1024: 1, 3072: 32618, 3076: 9003, 4099: 9003})
    merged = folder / "merged.las"
    parts = [Part(index, "", open_stream(feet), np.eye(4)) for index in range(2)]
    write_stream(merged, merge(parts)[0])
    units = [axis.unit_name for axis in pdal_system(merged).axis_info]
    yield "PDAL finds feet in a merge", units == ["US survey foot"] * 3
    yield "PDAL finds adjusted time in it", bool(pdal_header(merged)["global_encoding"] & 1)
    yield "PDAL finds its scan angle", np.allclose(pdal_table(merged)["ScanAngleRank"], -15)

    theirs, out = folder / "pdal.las", folder / "retargeted.las"
    options = "a_srs=EPSG:2154", "minor_version=4", "dataformat_id=6", "enhanced_srs_vlrs=true"
    run("pdal", "translate", feet, theirs, *(f"--writers.las.{option}" for option in options))
    write_moved(theirs, np.eye(4), out, survey(folder / "utm.las", {1024: 1, 3072: 32633}))
    yield "PDAL finds the target's system in its own file", pdal_system(out).to_epsg() == 32633


def main() -> int:
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        sys.exit(f"Not on the PATH: {', '.join(missing)}")
    failures = 0
    with TemporaryDirectory() as folder:
        for checks in (moved_clouds, reference_systems):
            for title, passed in checks(Path(folder)):
                print("ok    " if passed else "FAILED", title)
                failures += not passed
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
