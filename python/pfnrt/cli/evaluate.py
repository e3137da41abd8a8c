"""pfnrt evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option, echo

import pfnrt
from pfnrt.analysis.formatting import as_json
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files.arranging import needed_columns
from pfnrt.files.opening import open_table
from pfnrt.files.reading import LabelledTable, read_test
from pfnrt.files.writing import whole_output
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra
from pfnrt.tables.cells import tidy


def _as_spelled(column: str, table: LabelledTable) -> str:
    """As with every flag, a name that differs only in case will do."""
    names = [str(name) for name in table.features.names or ()]
    loose = [name for name in names if tidy(name).casefold() == tidy(column).casefold()]
    return loose[0] if len(loose) == 1 else column


def _known_rows(test: LabelledTable, predictor: Predictor, name: str) -> LabelledTable:
    """Without the rows whose outcome is not yet known, and with labels in place of class codes."""
    known = np.flatnonzero(~np.isnan(test.targets))
    if len(known) == 0:
        raise ValueError(f"No row has a {name!r} to score")
    if unlabelled := len(test.targets) - len(known):
        echo(f"Note: {unlabelled:,} rows are not scored, for lack of a label", err=True)
    y = test.targets[known]
    return LabelledTable(
        test.features.take(known),
        y if predictor.is_regression else predictor.labels[y.astype(int)],
        {argument: values[known] for argument, values in test.per_row.items()},
    )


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

    fits.check_files(report, first, test)
    if report:
        require_extra("report", "--report")
    if time is not None and fitting.group is not None:
        raise ValueError("Validate by --group or by --time, not both")
    stated_costs = opt.read_costs(costs)
    if test is not None:
        if not fits.is_fitted_file(first):
            raise ValueError("Give a table and its --target, or a .pfn file and a table")
        settled = replace(fitting, seed=None, positive=None, weight=None)
        model = fits.open_fitted(first, settled, running)
        if (target := target or model.info["target"]) is None:
            raise ValueError(f"{first} does not name its target: give the column with --target")
        roles = opt.given(weight=fitting.weight, exposure=fitting.exposure)
        with open_table(test, files, needed_columns(model.schema), running.threads) as opened:
            table = _known_rows(read_test(opened, model, target, **roles), model, target)
        title = f"{first.name} on {test.name}".removesuffix(" on -")
    elif fits.is_fitted_file(first):
        raise ValueError(f"{first} is a fitted model: name a table to score it on")
    else:
        table = fits.read_with_target(first, target, files, fitting, running)
        model, time = fits.estimator_for(table, fitting, running), time and _as_spelled(time, table)
        compiled = report is not None if compiled is None else compiled
        title = f"Predicting {target} in {first.name}".removesuffix(" in -")
    with threadpool_limits(running.threads):
        found = pfnrt.evaluate(
            model,
            table.features,
            table.targets,
            folds,
            with_importance=report is not None,
            with_compiled=bool(compiled),
            time=time,
            positive=fitting.positive,
            costs=stated_costs,
            random_state=fitting.seed or 0,
            **table.per_row,
        )
    if report:
        html = found.report(title=title)
        with whole_output(report) as file:
            file.write(html.encode())
        echo(f"Wrote {report}", err=True)
    echo(as_json(found.to_dict()) if json else str(found))
