"""From a command's files and options to a fit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pfnrt
from pfnrt.cli.options import FileOptions, Fitting, Running, given
from pfnrt.files.reading import Roles, TrainingTable, read_training
from pfnrt.files.scoring import Job
from pfnrt.files.tables import TableFile
from pfnrt.files.writing import refuse_to_overwrite
from pfnrt.predictor.predictor import Predictor, open_as_saved
from pfnrt.tables.inference import infer_schema


def check_files(output: Path | None, *inputs: Path) -> None:
    """What would go wrong later should not wait for the fit."""
    refuse_to_overwrite(output, *inputs)
    files = [path for path in inputs if str(path) != "-"]
    if len(inputs) - len(files) > 1:
        raise ValueError("Only one of the two tables can come from standard input")
    for path in files:
        path.stat()
    for path in filter(None, [*files, output]):
        if path.is_dir():
            raise ValueError(f"{path} is a folder: name a file")
    if output and not output.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {output.parent}")


def estimator_for(table: TrainingTable, fitting: Fitting, running: Running) -> Any:
    kind = pfnrt.TabPFNRegressor if fitting.is_regression else pfnrt.TabPFNClassifier
    return kind(**fitting.parameters, **running.parameters, categorical_features=table.categorical)


def fit_table(table: TrainingTable, fitting: Fitting, running: Running) -> Predictor:
    estimator = estimator_for(table, fitting, running)
    columns = given(sample_weight=table.weights, groups=table.groups, exposure=table.exposures)
    estimator.fit(table.features, table.targets, **columns)
    predictor: Predictor = estimator.predictor_
    return predictor


def is_fitted_file(path: Path) -> bool:
    if path.suffix == ".pfn" or not path.is_file():  # reading a pipe would use it up
        return path.suffix == ".pfn"
    with path.open("rb") as file:
        return file.read(8) == b"PFNRT-F\n"


def open_fitted(path: Path, fitting: Fitting, running: Running) -> Predictor:
    predictor = open_as_saved(path, **running.parameters)
    options = {
        name: value for name, value in vars(fitting).items() if name not in ("task", "exposure")
    }
    if settled := [name for name, value in options.items() if value not in (None, [])]:
        flag = settled[0].replace("_", "-")
        raise ValueError(f"{path} is already fitted: --{flag} belongs to pfnrt fit")
    if fitting.task and fitting.is_regression != predictor.is_regression:
        raise ValueError(f"{path} was not fitted with --task {fitting.task}")
    if fitting.exposure and not predictor.stored.task.exposure[0]:
        raise ValueError(f"{path} was not fitted with --exposure")
    return predictor


def read_with_target(
    path: Path, target: str | None, files: FileOptions, fitting: Fitting, running: Running
) -> TrainingTable:
    if target is None:
        raise ValueError(f"Say which column of {path} to predict, with --target")
    if fitting.exposure and not fitting.is_regression:
        raise ValueError("--exposure goes with --task regression")
    columns = fitting.weight, fitting.group, fitting.exposure
    roles = Roles(target, fitting.is_regression, fitting.categorical, *columns)
    return read_training(path, files, roles, running.threads)


def _require_columns(training: TrainingTable, test: TableFile) -> None:
    """A column that the fit would leave out may be absent."""
    names = [str(name) for name in training.features.names or ()]
    absent = training.features.select([j for j, name in enumerate(names) if not test.matches(name)])
    declared = [name for name in training.categorical or () if name in (absent.names or ())]
    with warnings.catch_warnings(action="ignore"):
        schema = infer_schema(absent, declared)
    for j in schema.used:
        test.position(schema.columns[j].name)


@contextmanager
def checked_test(path: Path, training: TrainingTable, job: Job) -> Iterator[TableFile]:
    """Opens a test file before the fit, so that a missing column need not wait for it."""
    names = [str(name) for name in training.features.names or ()]
    with job.open(path, names) as test:
        _require_columns(training, test)
        for name in [*job.keep, *job.exposure_columns]:
            test.position(name)
        yield test
