"""pfnrt fit and pfnrt predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pfnrt.cli import folders
from pfnrt.cli import options as opt
from pfnrt.cli.fitting import check_files, fit_file, fit_or_load, given
from pfnrt.cli.reading import FileOptions
from pfnrt.cli.writing import check_csv_name, write_predictions


def fit(
    train: opt.TableFile,
    target: opt.Target,
    output: Annotated[Path, Option("--output", "-o", help="The .pfn file to write.")],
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
    """Fit on a table and save the result. The file holds the training rows."""
    check_files(output, train)
    classifier = fit_file(
        train,
        target,
        FileOptions(encoding, delimiter, decimal, date_order),
        **given(model=model, n_estimators=n_estimators, random_state=seed, engine=engine),
        **given(device=device, precision=precision, n_threads=threads),
        **given(categorical_features=categorical or None),
    )
    classifier.save(output)
    echo(f"Wrote {output}", err=True)


def predict(
    train: opt.TableOrFit,
    test: Annotated[Path, Argument(help="A table, or a folder of Parquet files.")],
    target: opt.OptionalTarget = None,
    output: opt.Output = None,
    keep: opt.Keep = None,
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler's address, whose workers score the files.")
    ] = None,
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
    """Classify the rows of TEST. Writes CSV: the prediction, then each class's probability."""
    tests = folders.parquet_files(test) if test.is_dir() else [test]
    check_files(output, train, *tests)
    check_csv_name(output)
    files = FileOptions(encoding, delimiter, decimal, date_order)
    running = given(engine=engine, device=device, precision=precision, n_threads=threads)
    fitting = given(model=model, n_estimators=n_estimators, random_state=seed)
    fitting |= given(categorical_features=categorical or None)
    classifier = fit_or_load(train, target, files, running, fitting)
    if scheduler is None:
        parts = folders.score_here(classifier, tests, files, keep or ())
    else:
        parts = folders.score_on_cluster(classifier, tests, files, keep or (), scheduler)
    write_predictions(parts, classifier.classes_, keep or (), output)
