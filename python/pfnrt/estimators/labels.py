"""Training labels as classes and codes."""

import decimal
import enum
import unicodedata
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from pfnrt import _runtime
from pfnrt.predictor.decisions import find_class
from pfnrt.predictor.notes import label_type
from pfnrt.tables.cells import is_missing
from pfnrt.tables.sources import as_vector

CONTINUOUS = "Unknown label type: y is continuous. To predict a number, use TabPFNRegressor"
FEW_CLASSES, ROWS_A_CLASS = 20, 6


def _refuse_gaps(items: list[Any]) -> None:
    if missing := [row for row, label in enumerate(items) if is_missing(label)]:
        raise ValueError(
            f"y is missing (NaN or empty) in {len(missing)} rows, the first at position "
            f"{missing[0]}: leave those rows out"
        )


def _composed(label: Any) -> Any:
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def _encode_objects(items: list[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Text, enumerations, intervals and the like. Of several Unicode forms, NFC is the class."""
    spellings: dict[Any, Any] = {}
    class_of = {}
    for label in sorted(dict.fromkeys(items), key=lambda label: _composed(label) != label):
        key = _composed(label)
        class_of[label] = spellings.setdefault(key, label)
    are_members = all(isinstance(label, enum.Enum) for label in spellings.values())
    try:
        ordered = sorted(spellings.values(), key=(lambda m: m.value) if are_members else None)
    except TypeError:
        raise ValueError("y mixes labels of several types: convert them to one") from None
    places = {label: place for place, label in enumerate(ordered)}
    codes = np.fromiter((places[class_of[label]] for label in items), np.intp, len(items))
    return np.fromiter(ordered, object, len(ordered)), codes


def _encode_numbers(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, which is not a class")
    if labels.dtype.kind not in "iubf":
        raise ValueError(f"Unknown label type {labels.dtype}: use text, integers or booleans")
    if labels.dtype.kind == "f" and (labels % 1 > 0).any():
        raise ValueError(CONTINUOUS)
    return np.unique(labels, return_inverse=True)


def _is_number(label: Any) -> bool:
    numeric = isinstance(label, int | float | decimal.Decimal | np.number | np.bool_)
    return numeric and not isinstance(label, enum.Enum)


def _plain(number: Any) -> Any:
    if not isinstance(number, decimal.Decimal):
        return number
    return int(number) if number.is_finite() and number == int(number) else float(number)


def encode_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, in the labels' own type, and each row's place among them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None")
    labels = column_or_1d(as_vector(y), warn=True)
    items = labels.tolist() if labels.dtype.kind in "fOU" else []
    _refuse_gaps(items)
    if labels.dtype.kind == "O" and all(map(_is_number, items)):
        labels = np.array([_plain(label) for label in items])
    if labels.dtype.kind in "OU":
        classes, codes = _encode_objects(items)
        classes = classes.astype(label_type(labels.dtype))
    else:
        classes, codes = _encode_numbers(labels)
        point_to_regression(len(classes), len(codes))
    if len(classes) < 2:
        raise ValueError(f"The labels hold only one class, {classes.tolist()}; two are needed")
    _runtime.check_limits(len(labels), 0, len(classes))
    return classes, codes


def point_to_regression(classes: int, rows: int) -> None:
    """Whole numbers such as prices can pass for classes."""
    advice = "If they are amounts, use TabPFNRegressor, or --task regression"
    try:
        _runtime.check_limits(0, 0, classes)
    except ValueError as error:
        raise ValueError(f"{error}. {advice}") from None
    if classes > FEW_CLASSES and rows < ROWS_A_CLASS * classes:
        warnings.warn(f"y has {classes} different numbers in {rows} rows. {advice}", stacklevel=4)


def class_factors(class_weight: Any, classes: NDArray[Any]) -> NDArray[np.float64]:
    """scikit-learn's own function looks the label "1" up as the number 1, and so misses it."""
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    places = {label: find_class(classes, label) for label in class_weight}
    strays = [label for label, place in places.items() if place is None]
    if strays and len(places) - len(strays) < len(classes):  # a fold may lack a class
        raise ValueError(f"class_weight has {strays}, which are not classes: {classes.tolist()}")
    weights = {place: class_weight[label] for label, place in places.items()}
    return np.array([weights.get(place, 1) for place in range(len(classes))], np.float64)


def class_names(classes: NDArray[Any]) -> list[str]:
    """As a file holds them."""
    return [str(c.value if isinstance(c, enum.Enum) else c) for c in classes.tolist()]
