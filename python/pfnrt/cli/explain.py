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
from pfnrt import _runtime
from pfnrt.analysis import BACKGROUND_ROWS
from pfnrt.cli import fitting as fits
from pfnrt.cli import options as opt
from pfnrt.extras import require_extra
from pfnrt.files.opening import open_table
from pfnrt.files.reading import TrainingTable, numbers_of, texts_of
from pfnrt.files.scoring import Job
from pfnrt.files.tables import TableFile
from pfnrt.files.writing import as_text, check_output_name, csv_bytes, whole_output
from pfnrt.predictor import Predictor
from pfnrt.tables.frames import Frame

if TYPE_CHECKING:  # every command imports this module, and only this one needs these
    from pfnrt.analysis.explanation import Explanation
    from pfnrt.analysis.subjects import Subject

Floats = NDArray[np.float64]

PLOT_FORMATS = (".svg", ".png", ".pdf")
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
    if count == 0:
        raise ValueError("The table to explain has no rows")
    if (last := max((span.stop for span in ranges), default=0)) > count:
        raise ValueError(f"--rows asks for row {last}, but the table has {count}")
    return [row for span in ranges for row in span]


def _label_key(text: str) -> Any:
    """Files spell one boolean or number in several ways."""
    number = _runtime.parse_plain_number(text)
    return {"true": 1, "false": 0}.get(text.lower(), text) if number is None else number


def _class_codes(predictor: Predictor, source: _runtime.Source) -> Floats:
    """NaN for a label that is no class."""
    names, texts = predictor.stored.task.classes, texts_of(source).tolist()
    exact = {name: code for code, name in enumerate(names)}
    loose = {_label_key(name): code for name, code in exact.items()}
    code_of = {text: exact.get(text, loose.get(_label_key(text), np.nan)) for text in set(texts)}
    codes = np.array([code_of[text] for text in texts], np.float64)
    if any(texts) and len(strays := np.flatnonzero(np.isnan(codes))):
        warnings.warn(
            f"The importance ignores labels that are not classes, such as {texts[strays[0]]!r} in "
            f"row {strays[0] + 1}",
            stacklevel=2,
        )
    return codes


def _read_test(table: TableFile, predictor: Predictor, target: str | None) -> tuple[Frame, Floats]:
    """The fit's columns, and each row's class code or number: NaN where it has none."""
    names, used = predictor.columns, set(predictor.schema.used)
    present = [j for j, name in enumerate(names) if j in used or len(table.matches(name)) == 1]
    wanted = [names[j] for j in present] + ([] if target is None else [target])
    read = table.read([table.position(name) for name in wanted])
    places, targets = {j: place for place, j in enumerate(present)}, np.full(read.shape[0], np.nan)
    if target is not None and len(targets):
        source = read.column(len(present))
        if predictor.is_regression:
            targets = numbers_of(table, target, source)
        else:
            targets = _class_codes(predictor, source)
    return read.arrange(names, places), targets


def _importance(subject: "Subject", targets: Floats, seed: int) -> Floats:
    """On the rows that have a target, or if none has, on the fit's own answers for all."""
    from pfnrt.analysis.importance import permutation_importance

    random, labelled = np.random.default_rng(seed), np.flatnonzero(~np.isnan(targets))
    if len(labelled) == 0:
        return permutation_importance(subject, np.arange(subject.rows), None, random)
    return permutation_importance(subject, labelled, targets[labelled], random)


def _held_out_importance(estimator: Any, table: TrainingTable, seed: int) -> Floats | None:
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
                groups=table.groups,
                sample_weight=table.weights,
                random_state=seed,
            ).importance
    except ValueError as error:
        warnings.warn(f"The importance is how far the answers move, since {error}", stacklevel=2)
        return None


def _lines(found: "Explanation") -> list[list[str]]:
    """The features by importance. Each row's Shapley values come first, then cells and errors."""
    reasons, count = found.reasons, len(found.rows)

    def numbers(values: NDArray[Any]) -> list[str]:
        return ["" if np.isnan(value) else f"{value:.7g}" for value in values]

    predicted = numbers(found.predictions) if found.is_regression else found.predictions
    titles = [f"row {row}: {label}" for row, label in zip(found.rows, predicted, strict=True)]
    titles += [f"row {row} {what}" for what in ("cell", "error") for row in found.rows]
    lines = [["feature", "importance", *map(as_text, titles)]]
    for j in np.argsort(-found.importance, kind="stable"):
        cells = ["" if cell is None else as_text(str(cell)) for cell in found.cells[:, j]]
        values = numbers(np.append(found.importance[j], reasons.values[:, j]))
        lines.append([as_text(found.features[j]), *values, *cells, *numbers(reasons.errors[:, j])])
    if count:
        last = "(prediction)" if found.is_regression else "(probability)"
        for name, ends in (("(baseline)", reasons.baselines), (last, reasons.answers)):
            lines.append([name, "", *numbers(ends), *[""] * (2 * count)])
    return lines


def _check_outputs(output: Path | None, plot: Path | None, *inputs: Path) -> None:
    for path in (output, plot):
        fits.check_files(path, *inputs)
    check_output_name(output)
    if plot and output and plot.resolve() == output.resolve():
        raise ValueError(f"--plot and --output both name {plot}")
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot takes a name that ends in {', '.join(PLOT_FORMATS)}; not {plot}")
    if plot:
        require_extra("report", "--plot")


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
    from pfnrt.analysis.explanation import explain_rows
    from pfnrt.analysis.subjects import subject_of

    _check_outputs(output, plot, train, *filter(None, [test]))
    ranges, seed, importance = _row_ranges(rows), fitting.seed or 0, None
    if fits.is_fitted_file(train):
        if test is None:
            raise ValueError("Give a training table and its --target, or a .pfn file and a table")
        predictor = fits.open_fitted(train, replace(fitting, seed=None), running)
        needed = [predictor.columns[j] for j in predictor.schema.used]
        with open_table(test, files, needed, running.threads) as opened:
            frame, targets = _read_test(opened, predictor, target)
    elif test is not None:
        table = fits.read_with_target(train, target, files, fitting, running)
        with fits.checked_test(test, table, Job(files, threads=running.threads)) as opened:
            predictor = fits.fit_table(table, fitting, running)
            has_target = bool(opened.matches(str(target)))
            frame, targets = _read_test(opened, predictor, target if has_target else None)
    else:
        table = fits.read_with_target(train, target, files, fitting, running)
        frame, targets = table.features, np.full(len(table.targets), np.nan)
        _places(ranges, len(targets))  # a wrong number need not wait for the fits
        predictor = fits.fit_table(table, fitting, running)
        importance = _held_out_importance(fits.estimator_for(table, fitting, running), table, seed)

    places, subject = _places(ranges, len(targets)), subject_of(predictor, frame)
    if importance is None:
        importance = _importance(subject, targets, seed)
    found = explain_rows(subject, importance, places, background_rows, permutations, seed)
    found = replace(found, rows=[row + 1 for row in places])
    if plot:
        found.plot(plot)
    with whole_output(output) as file:
        file.write(csv_bytes(_lines(found)))
