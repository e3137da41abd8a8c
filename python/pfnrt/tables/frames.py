"""One view of NumPy arrays, lists, and pandas, Polars and Arrow frames."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

NUMERIC = "fiub"


@dataclass(frozen=True)
class Frame:
    shape: tuple[int, ...]
    column: Callable[[int], NDArray[Any]]  # by position: numbers, datetime64 or objects
    names: list[Hashable] | None = None
    categorical: frozenset[int] = frozenset()  # positions whose own type says so
    matrix: NDArray[Any] | None = None  # the whole table, when it is one array of numbers

    def take(self, rows: NDArray[np.intp]) -> "Frame":
        shape, matrix = (
            (len(rows), self.shape[1]),
            None if self.matrix is None else self.matrix[rows],
        )
        return Frame(shape, lambda j: self.column(j)[rows], self.names, self.categorical, matrix)


def _from_array(array: NDArray[Any], names: list[Hashable] | None = None) -> Frame:
    matrix = array if array.dtype.kind in NUMERIC else None
    return Frame(array.shape, lambda j: array[:, j], names, matrix=matrix)


def _pandas_column(series: Any) -> NDArray[Any]:
    kind = series.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {series.name!r}")
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series)
    if kind == "f" or (kind in NUMERIC and not series.hasnans):
        return np.asarray(series.to_numpy(na_value=np.nan) if kind == "f" else series.to_numpy())
    return np.asarray(series.astype(object))


def _from_pandas(frame: Any) -> Frame:
    names, dtypes = list(frame.columns), list(frame.dtypes)
    if len(set(dtypes)) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in NUMERIC:
        return _from_array(frame.to_numpy(), names)
    categorical = frozenset(j for j, dtype in enumerate(dtypes) if dtype.name == "category")
    return Frame(frame.shape, lambda j: _pandas_column(frame.iloc[:, j]), names, categorical)


def _from_other_frame(frame: nw.DataFrame[Any]) -> Frame:
    def column(j: int) -> NDArray[Any]:
        series = frame[:, j]
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return series.to_numpy()
        return np.fromiter(series.to_list(), object, len(series))

    dtypes = frame.schema.dtypes()
    categorical = frozenset(
        j for j, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)
    )
    return Frame(frame.shape, column, list(frame.columns), categorical)


def as_frame(X: Any) -> Frame:
    if isinstance(X, Frame):
        return X
    if nw.dependencies.is_pandas_dataframe(X):
        return _from_pandas(X)
    wrapped = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return _from_other_frame(wrapped)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in NUMERIC else object), np.nan)
    elif isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or NumPy would turn numbers beside text into text
        if X.ndim == 1 and any(isinstance(row, list | tuple) for row in X):
            raise ValueError("The rows of X differ in length")
    return _from_array(
        check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X")
    )
