"""pfnrt evaluate and pfnrt explain"""

import json
import re
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from typer import Argument, Option, echo

from pfnrt import TabPFNClassifier
from pfnrt.cli import options as opt
from pfnrt.cli.fitting import check_files, fit_or_load, given, is_fitted_file, spelling_of
from pfnrt.cli.reading import FileOptions, read_test, read_training
from pfnrt.cli.writing import as_text, check_csv_name, csv_text, whole_output
from pfnrt.extras import require_extra
from pfnrt.tables.cells import to_number

if TYPE_CHECKING:
    from pfnrt.analysis.explanation import Explanation

PLOT_FORMATS = (".svg", ".png", ".pdf")


def evaluate(
    data: opt.TableFile,
    target: opt.Target,
    folds: Annotated[int, Option(min=2)] = 5,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[Path | None, Option(help="An HTML page to write, with plots.")] = None,
    categorical: opt.Categorical = None,
    encoding: opt.Encoding = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    date_order: opt.DateOrder = None,
    model: opt.Model = None,
    n_estimators: opt.Members = None,
    seed: opt.Seed = None,
    engine: opt.Engine = None,
    device: opt.Device = None,
    precision: opt.Precision = None,
    threads: opt.Threads = None,
) -> None:
    """Cross-validate on a table, beside logistic regression and gradient boosting."""
    from pfnrt.analysis import evaluation

    check_files(report, data)
    if report:
        require_extra("report", "--report")
    files = FileOptions(encoding, delimiter, decimal, date_order)
    table = read_training(data, target, files, categorical or ())
    classifier = TabPFNClassifier(
        **given(model=model, n_estimators=n_estimators, random_state=seed, engine=engine),
        **given(device=device, precision=precision, n_threads=threads),
        categorical_features=categorical or None,
    )
    with opt.progress_bar() as bar, threadpool_limits(threads):
        track = partial(bar.track, description="Cross-validating")
        found = evaluation.evaluate(
            classifier, table.features, table.labels, folds, True, bool(report), track
        )
        if report:
            bar.add_task("Drawing", total=None)
            from pfnrt.analysis.report import page

            html = page(found, f"Predicting {target} in {data.name}".removesuffix(" in -"))
    if report:
        with whole_output(report) as file:
            file.write(html)
        echo(f"Wrote {report}", err=True)
    if as_json:
        sizes = {"rows": found.rows, "features": found.features, "classes": found.classes}
        methods = {name: result.summary() for name, result in found.results.items()}
        echo(json.dumps(sizes | {"folds": folds, "methods": methods}, indent=2))
    else:
        echo(found.describe())
        for measure, *cells in zip(*found.table(), strict=True):
            echo(f"{measure:18}" + "".join(f"{cell:>20}" for cell in cells))


def _row_ranges(text: str) -> list[range]:
    ranges = []
    for piece in text.split(",") if text else ():
        numbers = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", piece)
        if not numbers or not 0 < int(numbers[1]) <= int(numbers[2] or numbers[1]):
            raise ValueError(f"--rows takes numbers from 1, such as 1,5,10-20; not {piece!r}")
        ranges.append(range(int(numbers[1]) - 1, int(numbers[2] or numbers[1])))
    return ranges


def _label_key(label: Any) -> Any:
    """Files spell one boolean or number in several ways."""
    number = to_number(label)
    return label if number is None else number


def _read_rows(
    classifier: TabPFNClassifier, path: Path, target: str | None, files: FileOptions, needed: bool
) -> tuple[NDArray[Any], list[Any]]:
    """The file as codes, and its labels if it has the target: None where one is no class."""
    names = [target] if target else []
    chunks = read_test(
        path, classifier._layout, spelling_of(classifier), files, names if needed else (), names
    )
    parts, texts = [np.empty((0, classifier.n_features_in_))], []
    for frame, kept in chunks:
        parts.append(classifier._encode(frame))
        texts += [cells[0] for cells in kept if cells]
    known = classifier.classes_.tolist()
    classes = {_label_key(label): label for label in known} | {str(label): label for label in known}
    labels = [classes.get(text, classes.get(_label_key(text))) for text in texts]
    if any(texts) and None in labels:
        row = labels.index(None)
        warnings.warn(
            f"The importance ignores labels that are not classes, such as {texts[row]!r} in row "
            f"{row + 1}",
            stacklevel=2,
        )
    return np.concatenate(parts), labels


def _explanation_table(found: "Explanation") -> str:
    """The features by importance, and for each row their part in its predicted class."""
    winners, places = found.probabilities.argmax(axis=1), np.arange(len(found.rows))
    values = found.shapley_values[places, :, winners]
    titles = [f"row {row}: {found.classes[c]}" for row, c in zip(found.rows, winners, strict=True)]
    lines = [["feature", "importance", *map(as_text, titles)]]
    for j in np.argsort(-found.importance, kind="stable"):
        numbers = (found.importance[j], *values[:, j])
        lines.append([as_text(found.features[j]), *(f"{number:.7g}" for number in numbers)])
    ends = {
        "(baseline)": found.baseline[winners],
        "(probability)": found.probabilities[places, winners],
    }
    if found.rows:
        lines += [[name, "", *(f"{p:.7g}" for p in numbers)] for name, numbers in ends.items()]
    return csv_text(lines)


def explain(
    train: opt.TableOrFit,
    test: Annotated[Path | None, Argument(help="The table to explain. Default: TRAIN.")] = None,
    target: opt.OptionalTarget = None,
    rows: Annotated[str, Option(help="Rows that get Shapley values, such as 1,5,10-20.")] = "",
    plot: Annotated[Path | None, Option(help="An SVG, PNG or PDF file to draw.")] = None,
    output: opt.Output = None,
    background_rows: Annotated[int, Option(min=1, help="Training rows to compare with.")] = 16,
    permutations: Annotated[int, Option(min=1, help="Orders of the features to try.")] = 2,
    categorical: opt.Categorical = None,
    encoding: opt.Encoding = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    date_order: opt.DateOrder = None,
    model: opt.Model = None,
    n_estimators: opt.Members = None,
    seed: opt.Seed = None,
    engine: opt.Engine = None,
    device: opt.Device = None,
    precision: opt.Precision = None,
    threads: opt.Threads = None,
) -> None:
    """Write each feature's permutation importance, and its Shapley values in chosen rows."""
    from pfnrt.analysis import evaluation, explanation

    for path in (output, plot):
        check_files(path, train, *filter(None, [test]))
    check_csv_name(output)
    if plot and output and plot.resolve() == output.resolve():
        raise ValueError(f"--plot and --output both name {plot}")
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot takes a name that ends in {', '.join(PLOT_FORMATS)}; not {plot}")
    if ranges := _row_ranges(rows):
        require_extra("explain", "--rows")
    if plot:
        require_extra("report", "--plot")
    files = FileOptions(encoding, delimiter, decimal, date_order)
    running = given(engine=engine, device=device, precision=precision, n_threads=threads)
    fitting = given(model=model, n_estimators=n_estimators, random_state=seed)
    fitting |= given(categorical_features=categorical or None)
    importance, settings = None, (background_rows, permutations, seed or 0)
    with opt.progress_bar() as bar:
        if test:
            classifier = fit_or_load(train, target, files, running, fitting)
            codes, labels = _read_rows(classifier, test, target, files, is_fitted_file(train))
            if known := [row for row, label in enumerate(labels) if label is not None]:
                labelled = codes[known], [labels[row] for row in known]
                importance = explanation.explain_codes(
                    classifier, *labelled, [], *settings
                ).importance
        elif target is None or is_fitted_file(train):
            raise ValueError("Give a training table and its --target, or a .pfn file and a table")
        else:  # a classifier has seen its training rows' labels, so they would mislead
            table = read_training(train, target, files, categorical or ())
            classifier = TabPFNClassifier(**running, **fitting).fit(table.features, table.labels)
            codes = classifier._encode(table.features)
            sizes = np.sort(np.unique(table.labels, return_counts=True)[1])
            if (folds := min(3, int(sizes[-2]))) > 1:
                track = partial(bar.track, description="Shuffling")
                importance = evaluation.evaluate(
                    classifier, table.features, table.labels, folds, False, True, track
                ).importance
        if (last := max((span.stop for span in ranges), default=0)) > len(codes):
            raise ValueError(f"--rows asks for row {last}, but the table has {len(codes)}")
        places = [row for span in ranges for row in span]
        track = partial(bar.track, description="Shapley values")
        explained = explanation.explain_codes(
            classifier, codes, None, places, *settings, importance, track
        )
    explained = replace(explained, rows=[row + 1 for row in places])
    if plot:
        explained.plot(plot)
    with whole_output(output) as file:
        file.write(_explanation_table(explained))
