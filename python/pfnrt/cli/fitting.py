"""From a command's files and options to a fit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pfnrt
from pfnrt.cli.options import FileOptions, Fitting, Running, given
from pfnrt.files.arranging import needed_columns
from pfnrt.files.job import Job
from pfnrt.files.reading import LabelledTable, read_training
from pfnrt.files.tables import TableFile
from pfnrt.predictor.predictor import Predictor, open_as_saved
from pfnrt.support.extras import require_extra
from pfnrt.tables.inference import infer_schema

PLOT_FORMATS = (".svg", ".png", ".pdf")


def check_files(output: Path | None, *inputs: Path | None) -> None:
    """What would go wrong later should not wait for the fit."""
    if inputs.count(Path("-")) > 1:
        raise ValueError("Only one of the two tables can come from standard input")
    files = [path for path in inputs if path and str(path) != "-"]
    for path in files:
        path.stat()
        if output and output.exists() and output.samefile(path):
            raise ValueError(f"{output} is also an input: choose another name for the output")
    for path in filter(None, [*files, output]):
        if path.is_dir():
            raise ValueError(f"{path} is a folder: name a file")
    if output and not output.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {output.parent}")


def check_plot(plot: Path | None, *inputs: Path | None) -> None:
    check_files(plot, *inputs)
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot takes a name that ends in {', '.join(PLOT_FORMATS)}; not {plot}")
    if plot:
        require_extra("report", "--plot")


def estimator_for(table: LabelledTable, fitting: Fitting, running: Running) -> Any:
    kind = pfnrt.TabPFNRegressor if fitting.is_regression else pfnrt.TabPFNClassifier
    return kind(**fitting.parameters, **running.parameters, categorical_features=table.categorical)


def fit_table(table: LabelledTable, fitting: Fitting, running: Running) -> Predictor:
    estimator = estimator_for(table, fitting, running)
    estimator.fit(table.features, table.targets, **table.per_row)
    predictor: Predictor = estimator.predictor_
    return predictor


def is_fitted_file(path: Path) -> bool:
    if path.suffix == ".pfn" or not path.is_file():  # reading a pipe would use it up
        return path.suffix == ".pfn"
    with path.open("rb") as file:
        return file.read(8) == b"PFNRT-F\n"


def open_fit(path: Path, running: Running) -> Predictor:
    if not is_fitted_file(path):
        raise ValueError(f"{path} is not a .pfn file: name a fit from pfnrt fit first")
    return open_as_saved(path, **running.parameters)


def open_fitted(path: Path, fitting: Fitting, running: Running) -> Predictor:
    """For a command that could also have fitted. Its options for that must not go unheeded."""
    predictor = open_fit(path, running)
    given_now = [name for name, value in vars(fitting).items() if value not in (None, [])]
    if settled := [name for name in given_now if name not in ("task", "exposure")]:
        flag = settled[0].replace("_", "-")
        raise ValueError(f"{path} is already fitted: --{flag} belongs to pfnrt fit")
    if fitting.task and fitting.is_regression != predictor.is_regression:
        raise ValueError(f"{path} was not fitted with --task {fitting.task}")
    if fitting.exposure and not predictor.stored.task.exposure[0]:
        raise ValueError(f"{path} was not fitted with --exposure")
    return predictor


def read_with_target(
    path: Path, target: str | None, files: FileOptions, fitting: Fitting, running: Running
) -> LabelledTable:
    if target is None:
        raise ValueError(f"Say which column of {path} to predict, with --target")
    if fitting.exposure and not fitting.is_regression:
        raise ValueError("--exposure goes with --task regression")
    roles = given(weight=fitting.weight, group=fitting.group, exposure=fitting.exposure)
    return read_training(
        path, files, target, running.threads, fitting.is_regression, fitting.categorical, **roles
    )


@contextmanager
def checked_test(path: Path, training: LabelledTable, job: Job) -> Iterator[TableFile]:
    """Opens a test file before the fit, so that a missing column need not wait for it.

    A column that the fit would leave out may be absent.
    """
    names = [str(name) for name in training.features.names or ()]
    with job.open(path, names) as test:
        absent = training.features.select([j for j, n in enumerate(names) if not test.matches(n)])
        declared = [name for name in training.categorical or () if name in (absent.names or ())]
        with warnings.catch_warnings(action="ignore"):
            schema = infer_schema(absent, declared)
        for name in [*needed_columns(schema), *job.keep, *job.exposure_columns]:
            test.position(name)
        yield test
