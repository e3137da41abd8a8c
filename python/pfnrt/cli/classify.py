"""pfnrt fit and pfnrt predict"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from pfnrt import TabPFNClassifier, load
from pfnrt.cli import options as opt
from pfnrt.cli.reading import FileOptions, read_test, read_training
from pfnrt.cli.writing import refuse_to_overwrite, write_predictions


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _fit_file(path: Path, target: str, files: FileOptions, **settings: Any) -> TabPFNClassifier:
    table = read_training(path, target, files, settings.get("categorical_features", ()))
    return TabPFNClassifier(**settings)._fit_with(table.features, table.labels, table.spelling)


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
    refuse_to_overwrite(output, train)
    classifier = _fit_file(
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
    train: Annotated[Path, Argument(help="A training table, or a .pfn file from pfnrt fit.")],
    test: opt.TableFile,
    target: Annotated[str | None, Option("--target", "-t", help="The column to predict.")] = None,
    output: opt.Output = None,
    keep: opt.Keep = None,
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
    refuse_to_overwrite(output, train, test)
    if str(train) == str(test) == "-":
        raise ValueError("Only one of the two tables can come from standard input")
    if str(test) != "-":
        test.stat()  # a missing file should not wait for the fit
    files = FileOptions(encoding, delimiter, decimal, date_order)
    running = given(engine=engine, device=device, precision=precision, n_threads=threads)
    fitting = given(model=model, n_estimators=n_estimators, random_state=seed)
    fitting |= given(categorical_features=categorical or None)
    if train.suffix == ".pfn" or (target is None and _is_fitted_file(train)):
        if fitting:
            raise ValueError(
                f"{train} is already fitted: --model, --n-estimators, --seed and --categorical "
                "belong to pfnrt fit"
            )
        classifier = load(train, **running)
    elif target is None:
        raise ValueError(f"Say which column of {train} to predict, with --target")
    else:
        classifier = _fit_file(train, target, files, **running, **fitting)

    spelling = classifier._notes.get("spelling") or {}
    chunks = read_test(test, classifier._layout, spelling, files, keep or ())
    write_predictions(classifier, chunks, output, keep or ())


def _is_fitted_file(path: Path) -> bool:
    if str(path) == "-":
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PFNRT"
