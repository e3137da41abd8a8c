"""Opens a .pfn file as an estimator."""

import os
from typing import Any

from pfnrt.classifier import TabPFNClassifier
from pfnrt.notes import Notes
from pfnrt.predictor import open_fit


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
    settings = dict(Notes.of(fit).parameters)
    if isinstance(settings.get("class_weight"), list):
        settings["class_weight"] = dict(settings["class_weight"])
    is_placed = device is not None or engine is not None
    if is_placed:  # what is asked for by name must run, so the saved settings give way
        settings |= {"device": "auto", "engine": "auto", "precision": "auto"}
    asked = {"device": device, "engine": engine, "precision": precision, "n_threads": n_threads}
    settings |= {name: value for name, value in asked.items() if value is not None}
    return TabPFNClassifier(**settings).adopt(fit, may_fall_back=not is_placed)
