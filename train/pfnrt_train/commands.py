"""`pfnrt train` and `pfnrt score`. Each imports its heavy packages only when it runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pfnrt.models.finding import open_model
from pfnrt.support.extras import require_extra
from pfnrt_export.command import Folder, export


def train(
    output: Folder,
    minutes: Annotated[float | None, Option(min=0, help="In all, counting earlier runs.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Makes a run repeatable.")] = None,
    preset: Annotated[
        str, Option(help="compact, compact-gpu, tandem, regression or paper.")
    ] = "compact",
    recipe: Annotated[str | None, Option(help="head-start, tandem or paper.")] = None,
    prior: Annotated[
        str | None, Option(help="Mechanisms and refinements, such as scm,bnn.")
    ] = None,
    start_from: Annotated[str | None, Option(help="A model whose weights to begin with.")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train a network on synthetic tables. Run it again to resume."""
    require_extra("export", "pfnrt train")
    from pfnrt.networks import read_network
    from pfnrt_train import run
    from pfnrt_train.settings import PRESETS

    if preset not in PRESETS:
        raise ValueError(f"Unknown preset {preset!r}: choose from {', '.join(PRESETS)}")
    base = PRESETS[preset]
    settings = replace(
        base,
        recipe=recipe or base.recipe,
        prior=tuple(prior.split(",")) if prior else base.prior,
        steps=steps or base.steps,
        seed=seed,
    )
    start = read_network(open_model(start_from)) if start_from else None
    if start and start.sizes != settings.sizes:
        raise ValueError(f"{start_from} has {start.sizes}, but this run has {settings.sizes}")
    weights = start.state_dict() if start else None
    if run.train(settings, output, minutes, device, weights).rank == 0:
        export(output / run.CHECKPOINT, output)


def score(
    tables: Annotated[list[str], Argument(help="Folders of CSV files, or OpenML ids.")],
    model: Annotated[list[str] | None, Option(help="Repeatable. Default: bundled.")] = None,
    task: Annotated[str, Option(help="classification or regression.")] = "classification",
    baselines: Annotated[str | None, Option(help="Default: the task's. May be empty.")] = None,
    n_estimators: Annotated[list[int] | None, Option(help="Repeatable.")] = None,
    precision: Annotated[list[str] | None, Option(help="Repeatable. Default: auto.")] = None,
    only: Annotated[str, Option(help="all, small, large, long or numerical.")] = "all",
    splits: Annotated[int, Option(min=1)] = 5,
    threads: Annotated[int, Option(min=1)] = 1,
    output: Annotated[Path | None, Option("--output", "-o", help="A CSV of every result.")] = None,
) -> None:
    """Score models on many tables, beside common baselines on the same splits."""
    require_extra("score", "pfnrt score")
    from pfnrt_train.evaluation import comparison, regression
    from pfnrt_train.evaluation.datasets import gather
    from pfnrt_train.evaluation.protocol import chosen, compare

    if task == "regression":
        if n_estimators or precision:
            raise ValueError("--n-estimators and --precision are for --task classification")
        methods = [regression.model_method(name) for name in model or ["tandem-regression"]]
        methods += chosen(regression.BASELINES, baselines)
        results = compare(methods, gather(tables, only), splits, threads, regression.splits_of)
        summary = regression.summarise(results)
    elif task == "classification":
        members: Sequence[int | None] = n_estimators or (None,)
        choices = product(model or ["tandem"], members, precision or ["auto"])
        methods = [comparison.model_method(*choice) for choice in choices]
        methods += chosen(comparison.BASELINES, baselines)
        results = compare(methods, gather(tables, only), splits, threads)
        summary = comparison.summarise(results)
    else:
        raise ValueError(f"--task takes classification or regression, not {task!r}")
    if output:
        results.to_csv(output, index=False)
    echo(summary)
