"""Reads a file that torch saved, running none of its code."""

import collections
import pickle
import types
import zipfile
from pathlib import Path
from typing import Any

import torch

TENSOR_GLOBALS = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}


class _Inert:
    """Stands in for every other global, and absorbs whatever a pickle does with it."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def _absorb(self, *arguments: Any) -> "_Inert":
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = add = _absorb


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return TENSOR_GLOBALS.get((module, name), _Inert)


def unpickle(path: Path) -> Any:
    """Unlike `weights_only=True`, this is not stopped by what a config happens to hold."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("it is a TorchScript program")  # which torch.load would run
    restricted = types.SimpleNamespace(
        __name__="restricted",
        Unpickler=_TensorUnpickler,
        load=lambda file, **options: _TensorUnpickler(file, **options).load(),
    )
    return torch.load(path, "cpu", pickle_module=restricted, weights_only=False)
