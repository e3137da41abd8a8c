"""Keeps the module names of earlier releases importable, since their pickles hold them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = {
    "pfnrt.classifier": "pfnrt.estimators.classifier",
    "pfnrt.regressor": "pfnrt.estimators.regressor",
    "pfnrt.tables.encoder": "pfnrt.estimators.encoder",
    "pfnrt.tables.layout": "pfnrt.estimators.layout",
}


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MODULES[module.__name__])


def forward_old_names() -> None:
    sys.meta_path.append(_Importer())
