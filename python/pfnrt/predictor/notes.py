"""What Python keeps in a fit beside the runtime's own fields, as JSON."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime

LONGEST_PADDED_LABEL = 64  # characters


def label_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's text would give each prediction the room of the longest label, at 4 bytes a sign."""
    is_long = dtype.kind == "U" and dtype.itemsize > 4 * LONGEST_PADDED_LABEL
    return np.dtype(object) if is_long else dtype


def _to_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


def origin_of(model: str, rows: int | None, target: Any = None) -> dict[str, Any]:
    """Only the day is kept, so that the same steps soon after give the same file."""
    return {
        "target": None if target is None else str(target),
        "rows": rows,
        "date": time.strftime("%Y-%m-%d", time.gmtime()),
        "version": _runtime.version,
        "model": model,
    }


def checked_metadata(metadata: Any) -> dict[str, Any]:
    """It must come back from JSON as it went in, but for NumPy's types and tuples."""

    def plain(value: Any) -> Any:
        if not isinstance(value, np.generic | np.ndarray):
            raise TypeError(f"it holds a {type(value).__name__}")
        return value.tolist()

    if not isinstance(metadata, Mapping) or not all(isinstance(key, str) for key in metadata):
        raise ValueError(f"metadata must be a dict with text for keys, not {metadata!r:.60}")
    try:
        return dict(json.loads(json.dumps(dict(metadata), default=plain, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise ValueError(f"metadata must be what JSON can store, but {error}") from None


@dataclass(frozen=True)
class Notes:
    parameters: dict[str, Any] = field(default_factory=dict)  # the estimator's
    class_type: str = "int64"
    names: str | None = None  # "text", "other", or None when the table's columns had none
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    extra: dict[str, Any] = field(default_factory=dict)  # of whatever made the fit
    origin: dict[str, Any] = field(default_factory=dict)  # see origin_of
    metadata: dict[str, Any] = field(default_factory=dict)  # the user's

    @classmethod
    def of(cls, fit: _runtime.Fit) -> Self:
        try:
            stored = json.loads(fit.notes or "{}")  # a file written from C has none
            notes = cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})
            notes.classes(fit.task.classes)
            for name, default in vars(cls()).items():
                if isinstance(default, dict) and not isinstance(getattr(notes, name), dict):
                    raise TypeError(f"{name} is no dict")
        except (TypeError, ValueError, SyntaxError, OverflowError) as error:
            raise ValueError(f"The file is damaged: its notes are wrong. {error}") from None
        return notes

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=_to_json)

    def classes(self, names: list[str]) -> NDArray[Any]:
        """The inverse of `str` on each class."""
        if np.dtype(self.class_type).kind == "b":
            return np.array(names) == "True"
        dtype = label_type(np.dtype(self.class_type))
        return np.array(names, object if dtype.kind == "O" else str).astype(dtype)
