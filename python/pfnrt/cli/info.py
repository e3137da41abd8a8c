"""pfnrt info"""

import platform
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, echo

import pfnrt
from pfnrt import _runtime, engines
from pfnrt.analysis.formatting import as_json, plain
from pfnrt.cli import options as opt
from pfnrt.models.finding import cache_folder, open_model
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables.descriptions import how_read

ORIGIN = ("target", "rows", "date", "version", "model")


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


def _decision(info: dict[str, Any]) -> str:
    if info["threshold"] is None:
        return "none: the likeliest class is predicted"
    return f"{info['threshold']:g}"


def _of_file(predictor: Predictor) -> list[tuple[str, Any]]:
    from pfnrt.compiler.student.fidelity import Fidelity

    info = predictor.info
    facts = [("task", info["task"])]
    if not predictor.is_regression:
        facts.append(("classes", ", ".join(map(str, predictor.classes))))
        facts += [("positive", info["positive"]), ("threshold", _decision(info))]
    for key in ORIGIN:
        name = "fitted with" if key == "model" else key
        facts.append((name, "not recorded" if info[key] is None else info[key]))
    facts += [("model", _model(predictor.stored)), ("licence", info["licence"])]
    if info["fidelity"]:
        lines = str(Fidelity(**info["fidelity"])).splitlines()
        facts += [("" if i else "fidelity", line) for i, line in enumerate(lines)]
    if info["monotone"]:
        ways = [
            f"{'rises' if way > 0 else 'falls'} with {j}" for j, way in info["monotone"].items()
        ]
        facts.append(("monotone", ", ".join(ways)))
    facts.append(("drift", "can be watched" if info["has_summary"] else "the file has no summary"))
    if info["metadata"]:
        facts.append(("metadata", ""))
        facts += [(f"  {key}", value) for key, value in info["metadata"].items()]
    facts.append(("columns", len(predictor.columns)))
    readings = zip(predictor.columns, how_read(predictor.schema), strict=True)
    return facts + [(f"  {name}", reading) for name, reading in readings]


def info(
    fitted: Annotated[Path | None, Argument(help="A .pfn file to describe instead.")] = None,
    json: opt.Json = False,
) -> None:
    """Show the models and engines that run here, or a fit's columns, classes and model."""
    predictor = Predictor(fitted, device="cpu") if fitted else None
    if json:
        echo(as_json(predictor.info if predictor else _of_installation()))
        return
    for name, fact in _of_file(predictor) if predictor else _of_installation().items():
        echo(plain(f"{name:<20} {fact}").rstrip())
