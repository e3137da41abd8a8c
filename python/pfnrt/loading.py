"""Opens a .pfn file as an estimator."""

import os
from typing import Any

from pfnrt import _runtime
from pfnrt.compiler.model import CompiledModel
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.regressor import TabPFNRegressor
from pfnrt.notes import Notes
from pfnrt.predictor import open_fit, placed


def load(
    path: str | os.PathLike[str],
    *,
    device: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    n_threads: int | None = None,
) -> Any:
    """Each keyword that is given replaces the setting that the file was saved with."""
    fit = open_fit(path, n_threads)
    asked = {"device": device, "engine": engine, "precision": precision, "n_threads": n_threads}
    settings, may_fall_back = placed(Notes.of(fit).parameters, asked)
    if isinstance(fit.part, _runtime.Student):
        return CompiledModel(fit, **settings)
    if isinstance(settings.get("class_weight"), list):
        settings["class_weight"] = dict(settings["class_weight"])
    estimator = TabPFNRegressor if fit.task.is_regression else TabPFNClassifier
    return estimator(**settings).adopt(fit, may_fall_back)
