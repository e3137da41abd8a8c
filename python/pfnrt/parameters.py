"""Checks of the estimators' parameters."""

from numbers import Integral
from typing import Any


def positive(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 0 < int(value) < 2**31:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


def thread_limit(n_threads: Any) -> int:
    """0 stands for every CPU that the process may run on."""
    return 0 if n_threads in (None, -1) else positive("n_threads", n_threads)
