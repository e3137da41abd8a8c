"""A regression's targets as numbers, and the task that standardises them."""

import decimal
import numbers
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from pfnrt import _runtime
from pfnrt.tables.cells import is_missing

Floats = NDArray[np.float64]

PILE_SHARE = 0.03
FEW_ROWS = 16  # fewer say nothing of the target's kind
STRAY_RANGES = 30
CROWDED = 0.01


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
    cells = np.asarray(np.ma.filled(y.astype(object), np.nan) if np.ma.isMaskedArray(y) else y)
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


def warn_of_strays(targets: Floats, weights: Floats | None) -> None:
    """A few values far from all others, such as a code for "unknown", swamp a squared error."""
    counted = np.ones(len(targets), bool) if weights is None else weights > 0
    values = np.unique(targets[counted])
    if len(values) < FEW_ROWS:
        return
    outer = 1 + len(values) // 100
    low, high = float(values[outer]), float(values[-1 - outer])
    reach = STRAY_RANGES * (high - low)
    strays = np.flatnonzero(counted & ((targets < low - reach) | (targets > high + reach)))
    if 0 < len(strays) <= 1 + PILE_SHARE * counted.sum():
        warnings.warn(
            f"y is {targets[strays[0]]:g} in row {strays[0]} (counting from 0), but mostly between "
            f"{low:g} and {high:g}. Rows so far out ({len(strays)} here) blur every prediction: "
            "leave them out if they are mistakes, or else predict a logarithm",
            stacklevel=3,
        )


def _crowds_its_floor(values: Floats, shares: Floats) -> bool:
    """Amounts that span orders of magnitude have a pile in all but name. `values` ascend."""
    quartile, high = values[np.searchsorted(shares.cumsum(), [0.25, 0.95])]
    return len(values) >= FEW_ROWS and quartile - values[0] < CROWDED * (high - values[0])


def bounds(targets: Floats, weights: Floats) -> tuple[float, float]:
    """An end of the range bounds the answers if rows pile up on it, as on a count's zero."""
    values, places = np.unique(targets, return_inverse=True)
    shares = np.bincount(places, weights) / weights.sum()
    is_yes_or_no = len(values) == 2 and len(targets) >= FEW_ROWS
    is_pile = (shares >= max(PILE_SHARE, 2.5 * shares.min())) | is_yes_or_no
    has_floor = is_pile[0] or _crowds_its_floor(values, shares)
    has_ceiling = is_pile[-1] or _crowds_its_floor(-values[::-1], shares[::-1])
    return values[0] if has_floor else -np.inf, values[-1] if has_ceiling else np.inf


def standardise(targets: Floats, weights: Floats | None) -> tuple[_runtime.Task, Floats]:
    """The task, and the targets at zero mean and unit variance. A constant has the scale 0."""
    if targets.min() == targets.max():
        return _runtime.Task.regression(targets[0], 0), np.zeros_like(targets)
    weights = np.ones_like(targets) if weights is None else weights / weights.max()
    unit = np.exp2(np.floor(np.log2(np.abs(targets).max())))  # so that no square overflows
    values = targets / unit
    centre = np.average(values, weights=weights)
    scale = np.sqrt(np.average(np.square(values - centre), weights=weights))
    task = _runtime.Task.regression(centre * unit, scale * unit, *bounds(targets, weights))
    return task, (values - centre) / scale
