"""Classes, parts and normals of whole objects. Running trained weights needs no torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regpipe.shapes.inference import Classifier, Naming, NormalEstimator, Parts, Segmenter

__all__ = ["Classifier", "Naming", "NormalEstimator", "Parts", "Segmenter"]


# Loaded on first use: the reader of weight files imports `config` from here, and `inference`
# imports that reader.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'regpipe.shapes' has no attribute '{name}'")
    return getattr(importlib.import_module("regpipe.shapes.inference"), name)


def __dir__() -> list[str]:
    return __all__
