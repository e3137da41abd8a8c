"""From a command's files and options to a fitted classifier."""

from pathlib import Path
from typing import Any

from pfnrt import TabPFNClassifier, load
from pfnrt.cli.reading import FileOptions, read_training
from pfnrt.cli.writing import refuse_to_overwrite


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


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


def fit_file(path: Path, target: str, files: FileOptions, **settings: Any) -> TabPFNClassifier:
    table = read_training(path, target, files, settings.get("categorical_features", ()))
    return TabPFNClassifier(**settings)._fit_with(table.features, table.labels, table.spelling)


def is_fitted_file(path: Path) -> bool:
    if path.suffix == ".pfn" or not path.is_file():  # reading a pipe would use it up
        return path.suffix == ".pfn"
    with path.open("rb") as file:
        return file.read(8) == b"PFNRT-F\n"


def fit_or_load(
    path: Path,
    target: str | None,
    files: FileOptions,
    running: dict[str, Any],
    fitting: dict[str, Any],
) -> TabPFNClassifier:
    """`running` are the settings that a saved fit can change, and `fitting` the others."""
    if is_fitted_file(path):
        if fitting:
            raise ValueError(
                f"{path} is already fitted: --model, --n-estimators, --seed and --categorical "
                "belong to pfnrt fit"
            )
        return load(path, **running)
    if target is None:
        raise ValueError(f"Say which column of {path} to predict, with --target")
    return fit_file(path, target, files, **running, **fitting)


def spelling_of(classifier: TabPFNClassifier) -> dict[str, Any]:
    return classifier._notes.get("spelling") or {}
