"""Finds a model by name, folder or checkpoint, and shares it between fits."""

import os
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime

WEIGHTS = Path(__file__).parents[1] / "weights"
TABPFN_FILES = {
    "tabpfn-3.5": "tabpfn-v3.5-20260909.safetensors",
    "tabpfn-3.5-fast": "tabpfn-v3.5-fast-20260909.safetensors",
}


def cache_folder() -> Path:
    from platformdirs import user_cache_path  # a prediction must not need it

    return Path(os.environ.get("PFNRT_CACHE") or user_cache_path("pfnrt"))


def tabpfn_file(name: str) -> Path:
    """Where the `tabpfn` package keeps it. Its weights are behind a login, so none is fetched."""
    caches = {"darwin": Path.home() / "Library/Caches", "win32": os.environ.get("APPDATA")}
    cache = caches.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or Path.home() / ".cache"
    kept = Path(os.environ.get("TABPFN_MODEL_CACHE_DIR") or Path(cache, "tabpfn"), name)
    for path in (Path(name), kept):
        if path.is_file():
            return path
    raise ValueError(
        f"There is no checkpoint at {kept}. pfnrt never downloads TabPFN-3.5's weights, which are "
        "non-commercial. Fit that model once with the tabpfn package, which has you log in and "
        "accept their licence, and keeps the file there. Or give the path of your copy as the model"
    )


def model_folder(model: str | os.PathLike[str], regression: bool = False) -> Path:
    """A checkpoint is converted on first use. "tabicl-v2" is the network for the task."""
    if model in ("tandem", "tandem-regression", "compact"):
        return WEIGHTS / model
    if model in ("tabpfn-v1", "tabicl-v2", "tabicl-v2-regression"):
        from pfnrt.models import published

        if model == "tabpfn-v1":
            return published.ensure_tabpfn(cache_folder())
        name = "tabicl-v2-regression" if regression else str(model)
        return published.ensure_tabicl(cache_folder(), published.TABICL_FILES[name])
    if isinstance(model, str) and model in TABPFN_FILES:
        model = tabpfn_file(TABPFN_FILES[model])
    if isinstance(model, str | os.PathLike):
        if (Path(model) / "weights.bin").is_file():
            return Path(model)
        if Path(model).is_file():
            from pfnrt.models import published

            return published.ensure_converted(cache_folder(), Path(model), regression)
    raise ValueError(
        "model must be 'tandem', 'compact', 'tabpfn-3.5', 'tabpfn-3.5-fast', 'tabicl-v2', "
        f"'tabpfn-v1', a checkpoint or a folder with a weights.bin, not '{model}'"
    )


@lru_cache(maxsize=2)
def _load(folder: Path, _stamps: tuple[tuple[int, int], ...]) -> _runtime.Model:
    try:
        return _runtime.Model.load(folder)
    except ValueError as error:
        raise ValueError(f"{folder / 'weights.bin'}: {error}") from None


def open_model(model: str | os.PathLike[str], regression: bool = False) -> _runtime.Model:
    """The files are read again only when they have changed."""
    folder = model_folder(model, regression).absolute()
    files = [path.stat() for path in (folder / "weights.bin", *sorted(folder.glob("*.onnx")))]
    return _load(folder, tuple((file.st_ctime_ns, file.st_size) for file in files))


def model_homes() -> list[Path]:
    """The folders in which a model is known by its own folder's name."""
    return [WEIGHTS, cache_folder()]


def link_name(model: _runtime.Model, given: Any) -> str:
    """What a linked file calls `model`, which was opened as `given`."""
    named = [Path(given).absolute()] if isinstance(given, str) else []
    known = (folder for home in model_homes() for folder in sorted(home.glob("*")))
    for folder in (*named, *known):
        weights = folder / "weights.bin"
        has_its_size = weights.is_file() and weights.stat().st_size == model.weights_size
        if has_its_size and open_model(folder).hash == model.hash:
            return folder.name if folder.parent in model_homes() else str(folder)
    raise ValueError(
        f"The fit's weights are no longer those of the model {given!r}, or of an installed one, "
        "so a link to them would not open: save it with its weights"
    )


def read_tensor(model: _runtime.Model, name: str) -> NDArray[np.float32]:
    """A flat view, valid while the model lives. A linear map's weight is (inputs, outputs)."""
    return np.frombuffer(model.section(name), np.float32)


def forget_models() -> None:
    _load.cache_clear()
