"""3DMatch's RGB-D release: depth frames with poses, fused into fragments."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from platformdirs import user_cache_path
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from regpipe.datasets.fragments import read_numbered
from regpipe.datasets.overlaps import overlapping_pairs
from regpipe.datasets.scenes import Scene
from regpipe.errors import InputError
from regpipe.geometry.transforms import transform_points
from regpipe.geometry.voxels import voxel_means
from regpipe.io import atomic_path, read_matrix
from regpipe.io.folders import make_folder
from regpipe.io.formats import naming
from regpipe.io.npz import read_arrays

FORMAT_VERSION = 1
FRAMES = 50  # a fragment
_VOXEL = 0.02  # metres
_FARTHEST = 6000  # mm. A missing depth is 0 or 65535.
_STRIDE = 2  # pixels: at 640 x 480 and 4 m, that still leaves less than a voxel between points
_FEWEST_POINTS = 500
_THREADS = 4  # each holds up to 200 MB


def _pose_file(depth_file: Path) -> Path:
    return depth_file.with_name(depth_file.name.replace(".depth.png", ".pose.txt"))


def _read_intrinsics(path: Path) -> np.ndarray:
    with naming(path):
        with suppress(ValueError):
            camera = np.array(path.read_text().split(), float).reshape(3, 3)
            if np.isfinite(camera).all() and camera[0, 0] and camera[1, 1]:
                return camera
        raise InputError("is not a 3x3 camera matrix")


def _frame_points(path: Path, camera: np.ndarray) -> np.ndarray:
    with naming(path), Image.open(path) as image:
        if not image.mode.startswith("I"):
            raise InputError("is not a 16-bit depth image")
        depths = np.asarray(image)[::_STRIDE, ::_STRIDE]
    rows, columns = np.nonzero((depths > 0) & (depths <= _FARTHEST))
    z = depths[rows, columns] / 1000
    x = (columns * _STRIDE - camera[0, 2]) / camera[0, 0] * z
    y = (rows * _STRIDE - camera[1, 2]) / camera[1, 1] * z
    return np.column_stack([x, y, z])


def fuse(frames: list[Path], camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Voxel means in the coordinates of the first frame with a valid pose, and that pose."""
    poses = {}
    for frame in frames:
        with suppress(InputError):  # where tracking was lost, the pose is -inf or missing
            poses[frame] = read_matrix(_pose_file(frame), rigid=True)
    if not poses:
        return np.empty((0, 3)), np.eye(4)
    first = next(iter(poses.values()))
    points = [
        transform_points(np.linalg.solve(first, pose), _frame_points(frame, camera))
        for frame, pose in poses.items()
    ]
    return voxel_means(np.concatenate(points), np.zeros(3), _VOXEL)[0] * _VOXEL, first


def _fused_file(frames: list[Path], camera: np.ndarray) -> Path:
    """The fragment in the user's cache, in FCGF's format. It is fused unless it is there."""
    files = [file for frame in frames for file in (frame, _pose_file(frame)) if file.exists()]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = repr((FORMAT_VERSION, _VOXEL, _FARTHEST, _STRIDE, camera.tolist(), stamps))
    folder = make_folder(user_cache_path("regpipe") / "fragments")
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    if not path.exists():
        points, pose = fuse(frames, camera)
        with atomic_path(path) as temporary:
            np.savez(temporary, format_version=FORMAT_VERSION, pcd=points.astype("f4"), pose=pose)
    return path


def rgbd_scene(folder: Path) -> Scene:
    """Pairs stay within a sequence, since two sequences need not share a world frame."""
    folder = folder.resolve()
    camera = _read_intrinsics(folder / "camera-intrinsics.txt")
    groups = []
    for sequence in sorted(folder.glob("seq-*/")):
        frames = sorted(sequence.glob("frame-*.depth.png"))
        groups += [frames[start : start + FRAMES] for start in range(0, len(frames), FRAMES)]
    with ThreadPoolExecutor(_THREADS) as pool:
        fused = pool.map(partial(_fused_file, camera=camera), groups)
        title = f"Fusing {escape(folder.name)}"
        files = dict(enumerate(track(fused, title, len(groups), console=Console(stderr=True))))
    sequences: dict[Path, dict[int, np.ndarray]] = {}
    for number, file in files.items():
        points, pose = read_arrays(file, "pcd", "pose")
        if len(points) >= _FEWEST_POINTS:
            sequences.setdefault(groups[number][0].parent, {})[number] = pose
    load = partial(read_numbered, files)
    pairs = [pair for poses in sequences.values() for pair in overlapping_pairs(load, poses)]
    return Scene(folder.name, load, pairs)
