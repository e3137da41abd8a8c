"""Opens a .pfn file as an estimator."""

import os
from inspect import signature
from typing import Any

from pfnrt import _runtime
from pfnrt.compiler.model import CompiledModel
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.regressor import TabPFNRegressor
from pfnrt.predictor.notes import Notes
from pfnrt.predictor.predictor import Predictor, open_fit, placed


def _known(settings: dict[str, Any], taker: type, path: object) -> dict[str, Any]:
    if unknown := sorted(settings.keys() - signature(taker).parameters.keys()):
        raise ValueError(
            f"{path} has the unknown setting {unknown[0]!r}: it is damaged, or of a newer release"
        )
    return settings


def load(
    path: str | os.PathLike[str],
    *,
    device: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    n_threads: int | None = None,
) -> Any:
    """Opens the .pfn file at `path` as the estimator or compiled model that was saved.

    `device`, `engine`, `precision` and `n_threads` replace the saved settings. Naming an engine or
    a device resets the rest of the first three to "auto".
    """
    fit = open_fit(path, n_threads)
    asked = {"device": device, "engine": engine, "precision": precision, "n_threads": n_threads}
    settings, may_fall_back = placed(Notes.of(fit).parameters, asked)
    if isinstance(fit.part, _runtime.Student):
        return CompiledModel(fit, **_known(settings, Predictor, path))
    if isinstance(settings.get("class_weight"), list):
        settings["class_weight"] = dict(settings["class_weight"])
    estimator = TabPFNRegressor if fit.task.is_regression else TabPFNClassifier
    return estimator(**_known(settings, estimator, path)).adopt(fit, may_fall_back)
