"""Checks the arguments of `fit`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.estimators.labels import encode_labels
from pfnrt.support.parameters import row_sizes
from pfnrt.tables.frames import Frame, as_frame, from_records
from pfnrt.tables.sources import as_vector, from_numpy


def training_frame(X: Any) -> Frame:
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        X = from_records(X, list(dict.fromkeys(name for record in X for name in record)))
    frame = as_frame(X)
    rows, width = frame.shape
    if rows == 0 or width == 0:
        what = "sample(s)" if rows == 0 else "feature(s)"
        raise ValueError(
            f"The training table is empty: it has 0 {what} (shape={(rows, width)}) while a minimum "
            "of 1 is required."
        )
    _runtime.check_limits(rows, width, 0)
    return frame


def check_target_rows(frame: Frame, targets: NDArray[Any]) -> None:
    if len(targets) != frame.shape[0]:
        raise ValueError(f"X has {frame.shape[0]} rows, but y has {len(targets)} labels")


def labelled_frame(X: Any, y: Any) -> tuple[Frame, NDArray[Any], NDArray[np.intp]]:
    """The frame, the sorted classes, and each row's place among them."""
    frame = training_frame(X)
    classes, codes = encode_labels(y)
    check_target_rows(frame, codes)
    return frame, classes, codes


def row_cells(name: str, values: Any, rows: int) -> _runtime.Source:
    if isinstance(values, _runtime.Source):
        return values
    cells = as_vector(values)
    if cells.shape != (rows,):
        raise ValueError(f"X has {rows} rows, but {name} has the shape {cells.shape}")
    return from_numpy(cells, name)


def row_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    weights = row_sizes("sample_weight", 1 if sample_weight is None else sample_weight, rows).copy()
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be above zero")
    return weights


def group_codes(groups: Any, rows: int) -> NDArray[np.intp] | None:
    """A row with no group is a group of its own."""
    if groups is None:
        return None
    cells, codes = row_cells("groups", groups, rows).factorise()
    alone = np.isin(codes, [code for code, cell in enumerate(cells) if cell in (None, "")])
    codes[alone] = len(cells) + np.arange(alone.sum())
    return np.unique(codes, return_inverse=True)[1]
