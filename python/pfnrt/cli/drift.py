"""pfnrt drift"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from pfnrt import _runtime
from pfnrt.analysis.formatting import aligned, as_json, percent, plain
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files.arranging import chunks_for, needed_columns
from pfnrt.files.opening import open_table
from pfnrt.predictor import drift_reports

MOVED_STATUS = 3  # 1 is an error, and 2 a wrong use
SHARES = {
    "gaps": "Missing",
    "training_gaps": "In training",
    "out_of_range": "Out of range",
    "unseen": "Unseen",
}


def _summary(drifts: list[_runtime.Drift], columns: list[str], classes: list[str]) -> str:
    lines = [["Column", "Moved", "Distance", *SHARES.values()]]
    for each in sorted(drifts, key=lambda each: -each.distance):
        shares = ["" if each.column is None else percent(getattr(each, s)) for s in SHARES]
        name = drift_reports.name_of(each, columns)
        lines.append([name, "yes" if each.moved else "no", f"{each.distance:.2f}", *shares])
    moved = [plain(drift_reports.sentence(each, columns, classes)) for each in drifts if each.moved]
    verdicts = moved or [f"Nothing has clearly moved in {drifts[-1].rows:,} rows"]
    return "\n".join([aligned(lines), *verdicts])


def drift(
    model: Annotated[Path, Argument(help="A .pfn file.")],
    data: opt.TableFile,
    plot: Annotated[Path | None, Option(help="An SVG, PNG or PDF file to draw.")] = None,
    json: opt.Json = False,
    *,
    files: opt.FileOptions,
    running: opt.Running,
) -> None:
    """Compare a table with a fit's training rows. The exit status is 3 if a column has moved."""
    fits.check_plot(plot, model, data)
    predictor = fits.open_fit(model, running)
    predictor.drifts()  # a fit that has no summary says so before the table is read
    predictor.unseen_log.policy = "ignore"
    with open_table(data, files, needed_columns(predictor.schema), running.threads) as table:
        chunks = chunks_for(table, predictor.schema)  # so the table may be larger than memory
        table.require_rows(sum(len(predictor.answers(features)) for features, _ in chunks))
    drifts = predictor.drifts(with_recent=False)  # a file's last chunk is nothing special
    columns, classes = predictor.columns, predictor.stored.task.classes
    if plot and predictor.stored.summary:
        from pfnrt.analysis.report.plots import drift as plots
        from pfnrt.analysis.report.plots import style

        style.save(plots.drift(predictor.schema, predictor.stored.summary, drifts), plot)

    if json:
        echo(as_json(drift_reports.by_name(drifts, columns, classes)))
    else:
        echo(_summary(drifts, columns, classes))
    if any(each.moved for each in drifts if each.column is not None):
        raise Exit(MOVED_STATUS)
