"""What other packages' estimators do with an argument that cannot be honoured."""

from collections.abc import Sequence
from typing import Any


def refuse(condition: bool, argument: str, reason: str) -> None:
    if condition:
        raise ValueError(f"{argument} is not supported: {reason}")


def one_of(argument: str, value: Any, choices: Sequence[Any]) -> Any:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {list(choices)}, not {value!r}")
    return value
