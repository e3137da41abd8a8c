"""pfnrt info"""

import platform
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, echo

import pfnrt
from pfnrt import _runtime, engines
from pfnrt.models import cache_folder, open_model
from pfnrt.predictor import Predictor
from pfnrt.tables.descriptions import how_read


def _try_engine(engine: str, device: str) -> str:
    """Installed is not the same as working, so this runs a tiny fit."""
    classifier = pfnrt.TabPFNClassifier("compact", engine=engine, device=device, n_estimators=1)
    try:
        classifier.fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4))
    except engines.UnavailableError as error:
        return f"no. {str(error).partition('. ')[2]}"
    return "usable"


def _network(model: _runtime.Model) -> str:
    sizes = model.sizes
    return f"{sizes['layers']} layers of width {sizes['width']}, {model.recipe} recipe"


def _of_installation() -> dict[str, str]:
    facts = {
        "pfnrt": f"{pfnrt.__version__}, Python {platform.python_version()}, {platform.machine()}",
        "cpu": f"{_runtime.usable_threads(0)} threads, {_runtime.instruction_set()} kernels "
        f"(of {', '.join(_runtime.instruction_sets())})",
    }
    for folder in sorted(Path(pfnrt.__file__).parent.glob("weights/*/")):
        model = open_model(folder)
        facts[folder.name] = f"{_network(model)}; {str(model.section('origin'), 'utf-8')}"
    facts["cache"] = str(cache_folder())
    for engine, device in (*engines.AUTOMATIC, ("onnxruntime", "cpu")):
        facts[f"{engine} on {device}"] = _try_engine(engine, device)
    return facts


def _model(fit: _runtime.Fit) -> str:
    pieces = []
    if fit.context:
        pieces.append((f"a network of {_network(fit.context.model)}", fit.mix.network_share))
    if fit.part:
        pieces.append((f"a {fit.part.name}", fit.mix.part_share))
    if len(pieces) == 2 and not fit.task.is_regression:
        total = sum(share for _, share in pieces)
        return " and ".join(f"{name} ({share / total:.0%})" for name, share in pieces)
    return " and ".join(name for name, _ in pieces) or "a constant"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _of_file(path: Path) -> list[tuple[str, str]]:
    predictor = Predictor(path, device="cpu")
    facts = [("task", "regression" if predictor.is_regression else "classification")]
    if not predictor.is_regression:
        facts.append(("classes", ", ".join(_printable(str(c)) for c in predictor.classes)))
    facts += [("model", _model(predictor.stored)), ("columns", str(len(predictor.columns)))]
    readings = zip(predictor.columns, how_read(predictor.schema), strict=True)
    return facts + [(f"  {_printable(name)}", _printable(reading)) for name, reading in readings]


def info(
    fitted: Annotated[Path | None, Argument(help="A .pfn file to describe instead.")] = None,
) -> None:
    """Show the models and engines that run here, or a fit's columns, classes and model."""
    for name, fact in _of_file(fitted) if fitted else _of_installation().items():
        echo(f"{name:<20} {fact}")
