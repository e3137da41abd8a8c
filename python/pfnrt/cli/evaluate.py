"""pfnrt evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option, echo

import pfnrt
from pfnrt.analysis.formatting import as_json
from pfnrt.cli import fitting as fits
from pfnrt.cli import labelled
from pfnrt.cli import options as opt
from pfnrt.files.arranging import needed_columns, whole_for
from pfnrt.files.opening import open_table
from pfnrt.files.reading import TrainingTable
from pfnrt.files.writing import whole_output
from pfnrt.support.extras import require_extra
from pfnrt.tables.cells import tidy


def _as_spelled(column: str, table: TrainingTable) -> str:
    """As with every flag, a name that differs only in case will do."""
    names = [str(name) for name in table.features.names or ()]
    loose = [name for name in names if tidy(name).casefold() == tidy(column).casefold()]
    return loose[0] if len(loose) == 1 else column


def _saved_fit_and_rows(
    model: Path,
    data: Path,
    target: str | None,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> dict[str, Any]:
    """Arguments for `pfnrt.evaluate`. Rows whose outcome is not yet known are left out."""
    if not fits.is_fitted_file(model):
        raise ValueError("Give a table and its --target, or a .pfn file and a table")
    settled = replace(fitting, seed=None, positive=None, weight=None)
    predictor = fits.open_fitted(model, settled, running)
    if (target := target or predictor.info["target"]) is None:
        raise ValueError(f"{model} does not name its target: give the column with --target")
    with open_table(data, files, needed_columns(predictor.schema), running.threads) as table:
        frame = whole_for(table, predictor.schema)
        targets = labelled.read_targets(table, predictor, target)
        weights = labelled.read_sizes(table, "weight", fitting.weight)
        exposures = labelled.read_sizes(table, "exposure", fitting.exposure)
    known = np.flatnonzero(~np.isnan(targets))
    if len(known) == 0:
        raise ValueError(f"No row of {data} has a {target!r} to score")
    if unlabelled := len(targets) - len(known):
        echo(f"Note: {unlabelled:,} rows are not scored, for lack of a label", err=True)
    y = targets[known] if predictor.is_regression else predictor.labels[targets[known].astype(int)]
    return {
        "estimator": predictor,
        "X": frame.take(known),
        "y": y,
        "sample_weight": None if weights is None else weights[known],
        "exposure": None if exposures is None else exposures[known],
    }


def evaluate(
    first: Annotated[
        Path, Argument(metavar="DATA", help="A table to cross-validate on, or a .pfn file.")
    ],
    test: Annotated[Path | None, Argument(help="A table to score that .pfn file on.")] = None,
    target: opt.SavedTarget = None,
    folds: Annotated[int, Option(min=2)] = 5,
    time: Annotated[
        str | None, Option(help="A column of dates or numbers: predict later rows from earlier.")
    ] = None,
    costs: opt.Costs = None,
    compiled: Annotated[
        bool | None, Option(help="Score the compiled fit too. Default: with --report.")
    ] = None,
    json: opt.Json = False,
    report: Annotated[Path | None, Option(help="An HTML page to write, with plots.")] = None,
    *,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> None:
    """Cross-validate on a table, beside three baselines; or score a saved fit as it is."""
    from threadpoolctl import threadpool_limits

    fits.check_files(report, *filter(None, [first, test]))
    if report:
        require_extra("report", "--report")
    if time is not None and fitting.group is not None:
        raise ValueError("Validate by --group or by --time, not both")
    stated_costs = opt.read_costs(costs)
    if test is not None:
        arguments = _saved_fit_and_rows(first, test, target, files, fitting, running)
        arguments |= {"time": time, "with_compiled": bool(compiled)}
        title = f"{first.name} on {test.name}".removesuffix(" on -")
    elif fits.is_fitted_file(first):
        raise ValueError(f"{first} is a fitted model: name a table to score it on")
    else:
        table = fits.read_with_target(first, target, files, fitting, running)
        arguments = {
            "estimator": fits.estimator_for(table, fitting, running),
            "X": table.features,
            "y": table.targets,
            "sample_weight": table.weights,
            "exposure": table.exposures,
            "groups": table.groups,
            "time": time and _as_spelled(time, table),
            "with_compiled": report is not None if compiled is None else compiled,
        }
        title = f"Predicting {target} in {first.name}".removesuffix(" in -")
    with threadpool_limits(running.threads):
        found = pfnrt.evaluate(
            **arguments,
            folds=folds,
            with_importance=report is not None,
            positive=fitting.positive,
            costs=stated_costs,
            random_state=fitting.seed or 0,
        )
    if report:
        html = found.report(title=title)
        with whole_output(report) as file:
            file.write(html.encode())
        echo(f"Wrote {report}", err=True)
    echo(as_json(found.to_dict()) if json else str(found))
