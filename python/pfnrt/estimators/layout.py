"""The columns that an estimator was fitted on, and scikit-learn's check that a table has them."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfnrt.tables.frames import Frame, frame_to_predict
from pfnrt.tables.schema import Schema


def naming_of(frame: Frame) -> str | None:
    """Whether the columns' names are "text", "other", or None."""
    if not frame.names:
        return None
    return "text" if all(isinstance(name, str) for name in frame.names) else "other"


def _bullets(title: str, names: Iterable[str]) -> str:
    ordered = sorted(names)
    shown = ordered[:5] + ["..."] * (len(ordered) > 5)
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if ordered else ""


def _mismatch(fitted: list[str], given: list[str]) -> str:
    """In the words that scikit-learn's users, and its checks, look for."""
    differences = _bullets("Feature names unseen at fit time", set(given) - set(fitted))
    differences += _bullets(
        "Feature names seen at fit time, yet now missing", set(fitted) - set(given)
    )
    return "The feature names should match those that were passed during fit.\n" + (
        differences
        or "Feature names must be in the same order as they were in fit.\n"
        f"Expected {fitted}, but got {given}"
    )


@dataclass
class Layout:
    schema: Schema
    naming: str | None

    def __post_init__(self) -> None:
        self.names = self.schema.names

    def publish(self, estimator: Any) -> None:
        """Sets the attributes by which scikit-learn knows an estimator's columns."""
        estimator.n_features_in_ = len(self.names)
        vars(estimator).pop("feature_names_in_", None)
        if self.naming == "text":
            estimator.feature_names_in_ = np.array(self.names, object)

    def checked(self, estimator: Any, X: Any) -> Frame:
        frame, title = frame_to_predict(X), type(estimator).__name__
        if self.naming and frame.names:
            given = [str(name) for name in frame.names]
            if given != self.names and self.naming == "text":
                raise ValueError(_mismatch(self.names, given))
            if given != self.names:
                raise ValueError(f"The columns must be {self.names} as at fit, but are {given}")
        elif self.naming == "text":
            warnings.warn(
                f"X does not have valid feature names, but {title} was fitted with feature names",
                stacklevel=4,
            )
        elif naming_of(frame) == "text":
            warnings.warn(
                f"X has feature names, but {title} was fitted without feature names", stacklevel=4
            )
        if frame.shape[1] != len(self.names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but {title} is expecting {len(self.names)} "
                "features as input."
            )
        return frame

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "columns" in state:  # format version 1
            state = {
                "schema": Schema(state["columns"], [], state["used"]),
                "naming": state["names"],
            }
        self.schema, self.naming = state["schema"], state["naming"]
        self.__post_init__()
