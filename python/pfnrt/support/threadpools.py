"""Puts the runtime's threads under threadpoolctl, as soon as anything imports that."""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from pfnrt import _runtime


def _register(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):
        user_api = internal_api = "pfnrt"
        filename_prefixes = ("_runtime.",)
        check_symbols = ("pfnrt_set_default_threads",)

        def get_num_threads(self) -> int:
            return self.dynlib.pfnrt_get_default_threads()

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.pfnrt_set_default_threads(int(num_threads))

        def get_version(self) -> str:
            return _runtime.version

        def set_additional_attributes(self) -> None:
            """There are none, but before 3.6 threadpoolctl insists on this method."""

    threadpoolctl.register(Controller)


class _RegisteringLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _register(module)


class _Watcher:
    """An import hook, because a process that only predicts should not load threadpoolctl."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "threadpoolctl" else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _RegisteringLoader(name, spec.loader.path)
        return spec


def follow_threadpoolctl() -> None:
    if "threadpoolctl" in sys.modules:
        _register(sys.modules["threadpoolctl"])
    else:
        sys.meta_path.insert(0, _Watcher)
