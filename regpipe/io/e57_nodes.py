"""libE57Format's nodes and buffers, as reading and writing both use them."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from regpipe.dependencies import needs_extra
from regpipe.io.cloud import Fields
from regpipe.io.stream import CHUNK

with needs_extra("e57"):
    import pye57
    from pye57 import libe57

__all__ = ["libe57", "pye57"]

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
INVALID = ("cartesianInvalidState", "sphericalInvalidState")


def open_image(path: Path, mode: str) -> Any:
    """The name goes as bytes, since one in Latin-1 is no valid text."""
    return libe57.ImageFile(os.fsencode(path), mode)


def buffers(image: Any, names: list[str]) -> tuple[Fields, Any]:
    arrays, bound = {name: np.empty(CHUNK) for name in names}, libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        bound.append(libe57.SourceDestBuffer(image, name, array, CHUNK, True, True))
    return arrays, bound


def fill(image: Any, node: Any, values: dict[str, Any]) -> Any:
    leaves = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    for name, value in values.items():
        if isinstance(value, dict):
            value = fill(image, libe57.StructureNode(image), value)
        node.set(name, leaves[type(value)](image, value) if type(value) in leaves else value)
    return node
