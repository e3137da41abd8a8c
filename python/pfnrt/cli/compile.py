"""pfnrt compile"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import pfnrt
from pfnrt import _runtime
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.compiler.model import CompiledModel
from pfnrt.support.extras import require_extra


def _check_outputs(fitted: Path, output: Path | None, onnx: Path | None) -> None:
    if not output and not onnx:
        raise ValueError("Name a file to write, with --output or --onnx")
    if output and onnx and output.resolve() == onnx.resolve():
        raise ValueError("--output and --onnx must name different files")
    for path in (output, onnx):
        fits.check_files(path, fitted)
    if onnx:
        require_extra("onnx", "Writing an ONNX file")


def _directions(constraints: list[str] | None) -> dict[str, int] | None:
    directions: dict[str, int] = {}
    for constraint in constraints or ():
        column, _, direction = constraint.rpartition("=")
        if not column or direction not in ("1", "+1", "-1"):
            raise ValueError(f"--monotone takes COLUMN=1 or COLUMN=-1, not {constraint}")
        if directions.setdefault(column, int(direction)) != int(direction):
            raise ValueError(f"--monotone gives {column!r} both directions")
    return directions or None


def compile(
    fitted: Annotated[Path, Argument(help="A .pfn file from pfnrt fit.")],
    output: Annotated[Path | None, Option("--output", "-o", help="The .pfn file to write.")] = None,
    onnx: Annotated[
        Path | None, Option(help="An ONNX file to write, which takes raw rows.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(help="Predict the positive class from this probability. Default: the fit's."),
    ] = None,
    positive: Annotated[
        str | None, Option(help="The class that matters. Default: the fit's.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(help="As in income=-1: the answer never rises with income. Repeatable."),
    ] = None,
    time_budget: Annotated[
        float | None, Option(help="Seconds on two cores. Default: 7, and more for a long table.")
    ] = None,
    seed: opt.Seed = None,
    *,
    running: opt.Running,
) -> None:
    """Turn a fit into a small model that answers in microseconds, and holds no training rows."""
    _check_outputs(fitted, output, onnx)
    teacher = fits.open_fit(fitted, running)
    rules = opt.given(threshold=threshold, positive=positive, monotone=_directions(monotone))
    if isinstance(teacher.stored.part, _runtime.Student):
        if rules:
            raise ValueError(
                f"{fitted} is already compiled, so --{next(iter(rules))} comes too late: "
                "give it the fit that it was compiled from"
            )
        echo(f"Note: {fitted} is already compiled, so its student is kept", err=True)
        compiled = CompiledModel(teacher.stored)
    else:
        settings = opt.given(time_budget=time_budget, random_state=seed, n_threads=running.threads)
        compiled = pfnrt.compile(teacher, **rules, **settings)
    echo(compiled.fidelity, err=True)
    if output:
        compiled.save(output)
        echo(f"Wrote {output}", err=True)
    if onnx:
        compiled.to_onnx(onnx)
        echo(f"Wrote {onnx}", err=True)
