"""A saved map, opened: its layers, and the pieces of them that a search asks for."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from regpipe.errors import InputError
from regpipe.io.archive import Archive
from regpipe.io.atomic import PathLike
from regpipe.io.cloud import Cloud
from regpipe.io.contents import Contents
from regpipe.io.formats import open_archive
from regpipe.maps.describing import fingerprint, is_same_descriptor
from regpipe.maps.neighbours import Neighbours
from regpipe.maps.sources import System
from regpipe.maps.tiles import TILE, Tiles, cubes_of, keys_near, rows_with
from regpipe.models.weights import weights_hash
from regpipe.pipeline.config import PipelineConfig
from regpipe.pipeline.describe import Features
from regpipe.pipeline.frame import Frame
from regpipe.pipeline.scan import Scan
from regpipe.pipeline.search.runner import Runner

STORED_AS = dict.fromkeys(Features._fields, np.float16) | {"keypoints": np.float32}
_HASH_SHOWN = 12  # digits


def descriptor_name(config: PipelineConfig) -> str:
    method, weights = config.describe.method, config.describe.weights
    if method != "point-tnt":
        return f"the descriptor {method}"
    name = f"the weights {Path(weights).name}" if weights else "the shipped weights"
    return f"{name} (SHA-256 {weights_hash(weights)[:_HASH_SHOWN]})"


class Layer:
    """The map at one voxel size. Keypoints are in its `frame`."""

    def __init__(self, archive: Archive, number: int) -> None:
        self._archive, self._number = archive, number
        about = archive.about["layers"][number]
        self.frame = Frame(np.array(archive.about["origin"]), about["voxel"])
        self.keypoints: int = about["keypoints"]

    def _read(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        return self._archive.read(f"{self._number}/{name}", rows)

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles(self.frame, self._read("runs"), partial(self._archive.read, "points"))

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self._read("graph"), self._archive.read("fingerprint").shape[1])

    @cached_property
    def _keys(self) -> np.ndarray:
        return self._read("keys")

    def features(self, rows: np.ndarray) -> Features:
        return Features._make(
            self._read(name, rows).astype(np.float32) for name in Features._fields
        )

    def rows_in(self, keys: np.ndarray) -> np.ndarray:
        """Of the keypoints in these tiles."""
        return rows_with(self._keys, keys)

    def keys_within(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """The tiles that may reach into a ball, which is in the layer's frame."""
        keys = self.tiles.runs[:, 0]
        distances = np.linalg.norm((cubes_of(keys) + 0.5) * TILE - centre, axis=1)
        return np.unique(keys[distances <= radius + TILE])


@dataclass(frozen=True, eq=False)
class _Stated(Contents):
    """With the units that the map's files stated."""

    system: System = System()  # noqa: RUF009 (it is immutable)

    @cached_property
    def unit(self) -> str | None:
        return self.system.unit

    @cached_property
    def metres(self) -> tuple[float | None, float | None]:
        return self.system.metres


class SavedMap:
    """It reads only what each search needs."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._archive = path, open_archive(path)
        about = self._archive.about
        self.layers = [Layer(self._archive, number) for number in range(len(about["layers"]))]
        self.system = System(about["wkt"], about["unit"], tuple(about["metres"]))
        self.size: int = about["points"]  # of its files
        self._suits: set[object] = set()

    @cached_property
    def outline(self) -> Scan:
        """What stands for it as a scan: a few of its points as its files have them."""
        points, coarsest = np.array(self._archive.read("outline")), self.layers[-1].frame
        contents = _Stated(points, Cloud(points), system=self.system)
        return Scan(points, coarsest.origin, coarsest.voxel, coarsest.voxel, contents, saved=self)

    def check(self, runner: Runner) -> None:
        """Refuse to be searched with another descriptor than its own."""
        config = runner.config
        if (key := (config.describe, config.patches, runner.stages)) in self._suits:
            return
        if not is_same_descriptor(self._archive.read("fingerprint"), fingerprint(runner)):
            raise InputError(
                f"{self.path}: was described with {self._archive.about['descriptor']}, and does "
                f"not match {descriptor_name(config)}; run `regpipe index` again, or give the "
                "same --weights and --descriptor as then"
            )
        self._suits.add(key)

    def layer_for(self, voxel: float) -> Layer:
        return min(self.layers, key=lambda layer: abs(np.log(layer.frame.voxel / voxel)))

    def around(self, points: np.ndarray, voxel: float) -> np.ndarray:
        """Its points near these, as its files have them; or its outline, if there are none."""
        layer, factors = self.layer_for(voxel), self.system.factors
        near = layer.tiles.points(keys_near(layer.frame.to_working(points * factors), TILE / 2))
        return near / factors if len(near) else self.outline.points
