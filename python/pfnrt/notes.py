"""What Python keeps in a fit beside the runtime's own fields, as JSON."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime


def _to_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


@dataclass(frozen=True)
class Notes:
    parameters: dict[str, Any] = field(default_factory=dict)  # the estimator's
    class_type: str = "int64"
    names: str | None = None  # "text", "other", or None when the table's columns had none
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    extra: dict[str, Any] = field(default_factory=dict)  # of whatever made the fit

    @classmethod
    def of(cls, fit: _runtime.Fit) -> Self:
        stored = json.loads(fit.notes or "{}")  # a file written from C has none
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=_to_json)

    def classes(self, names: list[str]) -> NDArray[Any]:
        """The inverse of `str` on each class."""
        if np.dtype(self.class_type).kind == "b":
            return np.array(names) == "True"
        return np.array(names).astype(self.class_type)
