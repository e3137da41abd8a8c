"""pfnrt info"""

import platform

import numpy as np
from typer import echo

import pfnrt
from pfnrt import _runtime, engines
from pfnrt.models import cache_folder, open_model


def _try_engine(engine: str, device: str) -> str:
    """Installed is not the same as working, so this runs a tiny fit."""
    classifier = pfnrt.TabPFNClassifier(engine=engine, device=device, n_estimators=1)
    try:
        classifier.fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))
    except engines.UnavailableError as error:
        return f"no. {str(error).partition('. ')[2]}"
    return "usable"


def info() -> None:
    """Show the version, the bundled model, and which engines can run here."""
    model = open_model("compact")
    sizes = model.sizes
    facts = {
        "pfnrt": f"{pfnrt.__version__}, Python {platform.python_version()}, {platform.machine()}",
        "cpu": f"{_runtime.usable_threads(0)} threads, {_runtime.instruction_set()} kernels "
        f"(of {', '.join(_runtime.instruction_sets())})",
        "compact": f"{sizes['layers']} layers of width {sizes['width']}, "
        f"{str(model.section('recipe'), 'utf-8')} recipe; {str(model.section('origin'), 'utf-8')}",
        "cache": str(cache_folder()),
    }
    for engine, device in engines.PLACEMENTS[:4]:
        facts[f"{engine} on {device}"] = _try_engine(engine, device)
    for name, fact in facts.items():
        echo(f"{name:<21}{fact}")
