"""A regression's targets as numbers."""

import decimal
import numbers
import warnings
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from pfnrt import _runtime
from pfnrt.support.parameters import row_sizes
from pfnrt.support.statistics import Floats
from pfnrt.tables.cells import is_missing
from pfnrt.tables.sources import as_vector

FEW_VALUES = 16  # fewer say nothing of the target's range
STRAY_RANGES, MOST_STRAYS = 30, 0.03


def _number(cell: Any, row: int) -> float:
    if is_missing(cell):
        return np.nan
    if isinstance(cell, numbers.Real | decimal.Decimal | np.bool_):
        return float(cell)
    if isinstance(cell, str) and (number := _runtime.parse_plain_number(cell)) is not None:
        return number
    raise ValueError(
        f"y is {cell!r} in row {row} (counting from 0), which is not a number. "
        "To predict a label, use TabPFNClassifier"
    )


def checked_targets(y: Any) -> Floats:
    if y is None:
        raise ValueError("A regressor requires y to be passed, but the target y is None")
    cells = as_vector(y)
    if cells.dtype.kind in "cmM":
        raise ValueError(f"y has the type {cells.dtype}: convert it to real numbers")
    if cells.dtype.kind in "iubf":
        targets = column_or_1d(cells, dtype=np.float64, warn=True)
    else:
        cells = column_or_1d(cells.astype(object), warn=True)
        targets = np.array([_number(cell, row) for row, cell in enumerate(cells)])
    for faults, what in ((np.isnan(targets), "missing (NaN)"), (np.isinf(targets), "infinity")):
        if faults.any():
            raise ValueError(
                f"y is {what} in row {faults.argmax()} (counting from 0), and in "
                f"{faults.sum()} in all: leave those rows out"
            )
    return np.asarray(targets)


def rates_and_exposures(targets: Floats, exposure: Any, weights: Floats) -> tuple[Floats, Floats]:
    exposures = row_sizes("exposure", exposure, len(targets))
    if len(lost := np.flatnonzero((exposures == 0) & (targets != 0) & (weights > 0))):
        raise ValueError(
            f"y is {targets[lost[0]]:g} in row {lost[0]} (counting from 0), whose exposure is 0: "
            "correct such rows, or leave them out"
        )
    if not (exposures * weights).any():
        raise ValueError("No row has both an exposure and a weight above zero")
    return targets / np.where(exposures > 0, exposures, 1), exposures


def warn_of_strays(targets: Floats, weights: Floats) -> None:
    """A few values far from all others, such as a code for "unknown", swamp a squared error."""
    counted = weights > 0
    values = np.unique(targets[counted])
    if len(values) < FEW_VALUES:
        return
    outer = 1 + len(values) // 100
    low, high = float(values[outer]), float(values[-1 - outer])
    reach = STRAY_RANGES * (high - low)
    strays = np.flatnonzero(counted & ((targets < low - reach) | (targets > high + reach)))
    if 0 < len(strays) <= 1 + MOST_STRAYS * counted.sum():
        warnings.warn(
            f"y is {targets[strays[0]]:g} in row {strays[0]} (counting from 0), but mostly between "
            f"{low:g} and {high:g}. Rows so far out ({len(strays)} here) blur the predictions: "
            "leave them out if they are mistakes",
            stacklevel=3,
        )
