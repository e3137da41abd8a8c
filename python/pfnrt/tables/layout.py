"""The columns that an estimator was fitted on, and the check that a later table has them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from pfnrt import _runtime
from pfnrt.tables import schema
from pfnrt.tables.frames import Frame, as_frame
from pfnrt.tables.labels import encode_labels


def training_data(X: Any, y: Any) -> tuple[Frame, NDArray[Any], NDArray[np.intp]]:
    """The frame, the sorted classes, and each row's place among them."""
    frame = as_frame(X)
    rows, width = frame.shape
    if rows == 0 or width == 0:
        raise ValueError(f"The training table is empty: {rows} rows and {width} features")
    _runtime.check_limits(rows, width, 0)
    classes, codes = encode_labels(y)
    if len(codes) != rows:
        raise ValueError(f"X has {rows} rows, but y has {len(codes)} labels")
    return frame, classes, codes


@dataclass(frozen=True)
class Layout:
    columns: list[schema.Column]
    used: list[int]
    names: str | None  # "text", "other", or None when the table had none

    @classmethod
    def infer(
        cls, frame: Frame, categorical_features: Any, sample: NDArray[np.intp] | None = None
    ) -> Self:
        columns = schema.infer_columns(frame, categorical_features, sample)
        used = [j for j, column in enumerate(columns) if column.kind != schema.Kind.IGNORED]
        if not frame.names:
            return cls(columns, used, None)
        return cls(
            columns, used, "text" if all(isinstance(n, str) for n in frame.names) else "other"
        )

    @property
    def text_names(self) -> list[str] | None:
        return [column.name for column in self.columns] if self.names == "text" else None

    def publish(self, estimator: Any) -> None:
        """Sets the attributes by which scikit-learn knows an estimator's columns."""
        estimator.n_features_in_ = len(self.columns)
        vars(estimator).pop("feature_names_in_", None)
        if self.text_names:
            estimator.feature_names_in_ = np.array(self.text_names, object)

    def encode(self, frame: Frame) -> NDArray[Any]:
        return schema.encode(frame, self.columns, self.used)

    def checked(self, estimator: Any, X: Any) -> Frame:
        frame = as_frame(X)
        fitted = [column.name for column in self.columns]
        given = [str(name) for name in frame.names or ()]
        if self.names and given == fitted:
            return frame
        if self.names == "other" and given:  # scikit-learn checks only text names
            raise ValueError(f"The columns must be {fitted} as at fit, but they are {given}")
        try:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        except ValueError as error:
            if not given or sorted(given) != sorted(fitted):
                raise
            raise ValueError(f"{error}Expected {fitted}, but got {given}") from None
        return frame
