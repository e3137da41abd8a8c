"""What this machine has for CUDA, found without starting CUDA or importing its users.

Once a process has started CUDA, the children that it forks cannot.
"""

import ctypes
import os
import re
import sys
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

MANAGEMENT_LIBRARY = "nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1"
DEVICE = re.compile(r"\s*(\d+|GPU-.*|MIG-.*)\s*")


@cache
def _attached_devices() -> int:
    try:
        library = ctypes.CDLL(MANAGEMENT_LIBRARY)
    except OSError:
        return 0
    if library.nvmlInit_v2() != 0:
        return 0
    count = ctypes.c_uint()
    failed = library.nvmlDeviceGetCount_v2(ctypes.byref(count))
    library.nvmlShutdown()
    return 0 if failed else count.value


def cuda_devices() -> int:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return _attached_devices()
    visible = list(takewhile(DEVICE.fullmatch, listed.split(",")))  # CUDA stops at a bad entry
    return min(len(visible), _attached_devices()) if visible else 0


def _package_folder(name: str) -> Path | None:
    spec = find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


@cache
def has_cuda_build(engine: str) -> bool:
    """Whether the engine's packages are installed, and are not their builds for the CPU alone."""
    if engine == "onnxruntime":
        folder = _package_folder("onnxruntime")
        return folder is not None and any(folder.glob("capi/*onnxruntime_providers_cuda*"))
    folder = _package_folder("torch")
    if folder is None or _package_folder("triton") is None:
        return False
    from runpy import run_path

    return run_path(str(folder / "version.py")).get("cuda") is not None
