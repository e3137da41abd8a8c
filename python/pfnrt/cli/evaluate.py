"""pfnrt evaluate"""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, echo

import pfnrt
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.extras import require_extra
from pfnrt.files.reading import TrainingTable
from pfnrt.files.writing import whole_output
from pfnrt.tables.cells import tidy


def _as_spelled(column: str, table: TrainingTable) -> str:
    """As with every flag, a name that differs only in case will do."""
    names = [str(name) for name in table.features.names or ()]
    loose = [name for name in names if tidy(name).casefold() == tidy(column).casefold()]
    return loose[0] if len(loose) == 1 else column


def evaluate(
    data: opt.TableFile,
    target: opt.Target,
    folds: Annotated[int, Option(min=2)] = 5,
    time: Annotated[
        str | None, Option(help="A column of dates or numbers: predict later rows from earlier.")
    ] = None,
    positive: Annotated[
        str | None, Option(help="The class for precision and thresholds. Default: the rarest.")
    ] = None,
    compiled: Annotated[
        bool | None, Option(help="Score the compiled fit too. Default: with --report.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[Path | None, Option(help="An HTML page to write, with plots.")] = None,
    *,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> None:
    """Cross-validate on a table, beside a linear model, gradient boosting and a constant."""
    from threadpoolctl import threadpool_limits

    fits.check_files(report, data)
    if report:
        require_extra("report", "--report")
    if time is not None and fitting.group is not None:
        raise ValueError("Validate by --group or by --time, not both")
    table = fits.read_with_target(data, target, files, fitting, running)
    estimator = fits.estimator_for(table, fitting, running)
    with threadpool_limits(running.threads):
        found = pfnrt.evaluate(
            estimator,
            table.features,
            table.targets,
            folds,
            with_importance=report is not None,
            with_compiled=report is not None if compiled is None else compiled,
            groups=table.groups,
            time=time and _as_spelled(time, table),
            sample_weight=table.weights,
            positive=positive,
            random_state=fitting.seed or 0,
        )
    if report:
        html = found.report(title=f"Predicting {target} in {data.name}".removesuffix(" in -"))
        with whole_output(report) as file:
            file.write(html.encode())
        echo(f"Wrote {report}", err=True)
    echo(json.dumps(found.to_dict(), indent=2) if as_json else str(found))
