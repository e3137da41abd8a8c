"""Training labels as classes and codes, and the classes' form in a fitted file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from pfnrt import _runtime
from pfnrt.tables.cells import is_missing


def encode_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, in the labels' own type, and each row's place among them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None")
    labels = np.asarray(np.ma.filled(y.astype(object), np.nan) if np.ma.isMaskedArray(y) else y)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U":
        labels = np.array(y, dtype=object)  # or a NaN among text would become the class "nan"
    labels = column_or_1d(labels, warn=True)
    if labels.dtype.kind in "fOU":
        items = labels.tolist()
        missing = [row for row, label in enumerate(items) if is_missing(label)]
        if missing:
            raise ValueError(
                f"y is missing (NaN or empty) in {len(missing)} rows, the first at position "
                f"{missing[0]}: leave those rows out"
            )
        texts = sum(isinstance(label, str) for label in items)
        if 0 < texts < len(items):
            raise ValueError("y mixes text with other labels: convert them to one type")
        if labels.dtype.kind == "O" and not texts:
            labels = np.array(items)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, which is not a class")
    if labels.dtype.kind not in "iubfOU":
        raise ValueError(f"Unknown label type {labels.dtype}: use text, integers or booleans")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"The labels hold only one class, {classes.tolist()}; two are needed")
    _runtime.check_limits(len(labels), 0, len(classes))
    return classes, codes


def restore_classes(names: list[str], dtype: str) -> NDArray[Any]:
    """The inverse of `str` on each class."""
    if np.dtype(dtype).kind == "b":
        return np.array(names) == "True"
    return np.array(names).astype(dtype)
