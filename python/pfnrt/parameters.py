"""Checks of the estimators' parameters."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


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
