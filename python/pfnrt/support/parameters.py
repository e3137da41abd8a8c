"""Checks of the estimators' parameters."""

from collections.abc import Iterable
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 0 < int(value) < 2**31:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


def thread_limit(n_threads: Any) -> int:
    """0 stands for every CPU that the process may run on."""
    return 0 if n_threads in (None, -1) else positive("n_threads", n_threads)


def quantile_levels(quantiles: Any) -> list[float]:
    levels = list(quantiles) if isinstance(quantiles, Iterable) else [quantiles]
    if not levels or not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise ValueError(f"quantiles must be numbers between 0 and 1, not {quantiles!r}")
    return [float(level) for level in levels]


def plain_numbers(name: str, given: Any) -> NDArray[np.float64]:
    """A duration would become a count of its own ticks, whose length differs between tables."""
    try:
        cells = np.asarray(given)
        examples = cells.flat if cells.dtype == object else cells.flat[:1]
        if any(isinstance(cell, timedelta | np.timedelta64) for cell in examples):
            raise TypeError("a duration has no unit. Divide it by one, such as a day")
        return np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def row_sizes(name: str, sizes: Any, rows: int) -> NDArray[np.float64]:
    """Weights or exposures: one for each row, or one for all."""
    values = plain_numbers(name, sizes)
    if values.ndim and values.shape != (rows,):
        raise ValueError(f"X has {rows} rows, but {name} has the shape {values.shape}")
    values = np.broadcast_to(values, rows)
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise ValueError(
            f"{name} is {values[bad[0]]} in row {bad[0]} (counting from 0): it must be a finite "
            "number, and not negative"
        )
    return values
