"""pfnrt explain"""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Argument, Option

import pfnrt
from pfnrt.analysis import BACKGROUND_ROWS
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.files.arranging import needed_columns
from pfnrt.files.job import Job
from pfnrt.files.reading import LabelledTable, read_test
from pfnrt.files.writing import as_text, check_output_name, csv_bytes, whole_output

if TYPE_CHECKING:  # every command imports this module, and only this one needs that
    from pfnrt.analysis.explanation import Explanation

IMPORTANCE_FOLDS = 3


def _row_ranges(text: str) -> list[range]:
    ranges = []
    for piece in text.split(",") if text else ():
        numbers = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", piece)
        if not numbers or not 0 < int(numbers[1]) <= int(numbers[2] or numbers[1]):
            raise ValueError(f"--rows takes numbers from 1, such as 1,5,10-20; not {piece!r}")
        ranges.append(range(int(numbers[1]) - 1, int(numbers[2] or numbers[1])))
    return ranges


def _places(ranges: list[range], count: int) -> list[int]:
    if (last := max((span.stop for span in ranges), default=0)) > count:
        raise ValueError(f"--rows asks for row {last}, but the table has {count}")
    return [row for span in ranges for row in span]


def _held_out_importance(estimator: Any, table: LabelledTable, seed: int) -> NDArray[Any] | None:
    """A fit has seen its training rows' targets, so they would mislead."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the fit has given them
            return pfnrt.evaluate(
                estimator,
                table.features,
                table.targets,
                IMPORTANCE_FOLDS,
                with_peers=False,
                with_importance=True,
                random_state=seed,
                **table.per_row,
            ).importance
    except ValueError as error:
        warnings.warn(f"The importance is how far the answers move, since {error}", stacklevel=2)
        return None


def _lines(found: "Explanation") -> list[list[str]]:
    """The features by importance. Each row's Shapley values come first, then cells and errors."""
    reasons, count = found.reasons, len(found.rows)

    def numbers(values: NDArray[Any]) -> list[str]:
        return ["" if np.isnan(value) else f"{value:.7g}" for value in values]

    predicted: Any = numbers(found.predictions) if found.is_regression else found.predictions
    if found.positive is not None:
        predicted = [f"towards {found.classes[found.positive]}"] * count
    titles = [f"row {row}: {label}" for row, label in zip(found.rows, predicted, strict=True)]
    titles += [f"row {row} {what}" for what in ("cell", "error") for row in found.rows]
    lines = [["feature", "importance", *map(as_text, titles)]]
    for j in np.argsort(-found.importance, kind="stable"):
        cells = ["" if cell is None else as_text(str(cell)) for cell in found.cells[:, j]]
        values = numbers(np.append(found.importance[j], reasons.values[:, j]))
        lines.append([as_text(found.features[j]), *values, *cells, *numbers(reasons.errors[:, j])])
    if count:
        last = "(prediction)" if found.is_regression else "(probability)"
        if found.positive is not None:
            last = f"(probability of {found.classes[found.positive]})"
        for name, ends in (("(baseline)", reasons.baselines), (last, reasons.answers)):
            lines.append([name, "", *numbers(ends), *[""] * (2 * count)])
    return lines


def explain(
    train: opt.TableOrFit,
    test: Annotated[Path | None, Argument(help="The table to explain. Default: TRAIN.")] = None,
    target: opt.OptionalTarget = None,
    rows: Annotated[str, Option(help="Rows that get Shapley values, such as 1,5,10-20.")] = "",
    plot: Annotated[Path | None, Option(help="An SVG, PNG or PDF file to draw.")] = None,
    output: opt.Output = None,
    background_rows: Annotated[
        int, Option(min=1, help="Training rows to compare with.")
    ] = BACKGROUND_ROWS,
    permutations: Annotated[
        int | None, Option(min=1, help="Orders of the features to try. Default: until stable.")
    ] = None,
    *,
    files: opt.FileOptions,
    fitting: opt.Fitting,
    running: opt.Running,
) -> None:
    """Write each feature's permutation importance, and its Shapley values in chosen rows."""
    from pfnrt.analysis.explain.importance import permutation_importance
    from pfnrt.analysis.explanation import explain_rows, explained_class
    from pfnrt.analysis.subjects import subject_of

    fits.check_files(output, train, test)
    check_output_name(output)
    if plot and output and plot.resolve() == output.resolve():
        raise ValueError(f"--plot and --output both name {plot}")
    fits.check_plot(plot, train, test)
    ranges, seed, importance = _row_ranges(rows), fitting.seed or 0, None
    job = Job(files, threads=running.threads)
    if fits.is_fitted_file(train):
        if test is None:
            raise ValueError("Give a training table and its --target, or a .pfn file and a table")
        predictor = fits.open_fitted(train, replace(fitting, seed=None, positive=None), running)
        predicts_rates = predictor.stored.task.exposure[0] > 0  # which the targets are not
        with job.open(test, needed_columns(predictor.schema)) as opened:
            explained = read_test(opened, predictor, None if predicts_rates else target)
    elif test is not None:
        table = fits.read_with_target(train, target, files, fitting, running)
        with fits.checked_test(test, table, job) as opened:
            predictor = fits.fit_table(table, fitting, running)
            has_target = opened.matches(str(target)) and not fitting.exposure
            explained = read_test(opened, predictor, target if has_target else None)
    else:
        table = fits.read_with_target(train, target, files, fitting, running)
        explained = replace(table, targets=np.full(len(table.targets), np.nan))
        _places(ranges, len(table.targets))  # a wrong number need not wait for the fits
        predictor = fits.fit_table(table, fitting, running)
        importance = _held_out_importance(fits.estimator_for(table, fitting, running), table, seed)

    places = _places(ranges, len(explained.targets))
    subject = subject_of(predictor, explained.features)
    if importance is None:
        importance = permutation_importance(subject, explained.targets, np.random.default_rng(seed))
    towards = explained_class(subject, fitting.positive)
    found = explain_rows(subject, importance, places, background_rows, permutations, seed, towards)
    found = replace(found, rows=[row + 1 for row in places])
    if plot:
        found.plot(plot)
    with whole_output(output) as file:
        file.write(csv_bytes(_lines(found)))
