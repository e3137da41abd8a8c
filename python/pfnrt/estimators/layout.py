"""The columns that an estimator was fitted on, and scikit-learn's check that a table has them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from pfnrt.tables.frames import Frame, frame_to_predict, most_rows_as_objects
from pfnrt.tables.schema import Schema


def naming_of(frame: Frame) -> str | None:
    """Whether the columns' names are "text", "other", or None."""
    if not frame.names:
        return None
    return "text" if all(isinstance(name, str) for name in frame.names) else "other"


@dataclass
class Layout:
    schema: Schema
    naming: str | None

    def __post_init__(self) -> None:
        self.names, self._few_rows = self.schema.names, most_rows_as_objects(self.schema)

    def publish(self, estimator: Any) -> None:
        """Sets the attributes by which scikit-learn knows an estimator's columns."""
        estimator.n_features_in_ = len(self.names)
        vars(estimator).pop("feature_names_in_", None)
        if self.naming == "text":
            estimator.feature_names_in_ = np.array(self.names, object)

    def checked(self, estimator: Any, X: Any) -> Frame:
        frame = frame_to_predict(X, self._few_rows)
        given = [str(name) for name in frame.names or ()]
        fits = given == self.names if self.naming and given else frame.shape[1] == len(self.names)
        try:  # for its usual errors and warnings, which take longer than a prediction
            if not fits or naming_of(frame) != self.naming:
                validate_data(estimator, X, reset=False, skip_check_array=True)
        except ValueError as error:
            raise ValueError(f"{error} X has {given}" if given else error) from None
        if not fits:  # in a kind of table, or under names, that scikit-learn does not check
            raise ValueError(f"The columns must be {self.names}, in the same order; not {given}")
        return frame

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "columns" in state:  # format version 1
            state = {
                "schema": Schema(state["columns"], [], state["used"]),
                "naming": state["names"],
            }
        self.schema, self.naming = state["schema"], state["naming"]
        self.__post_init__()
