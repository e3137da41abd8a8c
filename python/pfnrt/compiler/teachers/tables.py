"""Synthetic rows as a table of the caller's own kind, which is all that a foreign teacher reads."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.frames import Frame, as_frame


@dataclass(frozen=True)
class Remix:
    """Each has the shape (rows, columns)."""

    sources: NDArray[np.integer]  # the real row that each cell is from
    numbers: NDArray[np.float64]  # each cell of a column of numbers or dates, moved or not
    is_moved: NDArray[np.bool_]

    @classmethod
    def unmoved(cls, sources: NDArray[np.integer]) -> "Remix":
        return cls(sources, np.broadcast_to(np.nan, sources.shape), np.zeros(sources.shape, bool))


class RealTable:
    """An array, a sparse matrix, a list of rows, a frame, or the command line's file."""

    def __init__(self, X: Any) -> None:
        table = nw.from_native(X, pass_through=True)
        self._sparse_type = type(X) if hasattr(X, "toarray") else None
        if isinstance(table, nw.LazyFrame):
            table = table.collect()
        if not isinstance(table, nw.DataFrame | Frame):
            as_frame(X)  # says what is wrong with anything that is not a table
            table = X.toarray() if self._sparse_type else np.asarray(X)
            if table.dtype.kind == "U" and isinstance(X, list | tuple):
                table = np.array(X, object)
        self._table = table

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._table.shape)

    @property
    def moves_dates(self) -> bool:
        """Whether a `Remix` may move them. Even then, dates that are text stay as they are."""
        return isinstance(self._table, nw.DataFrame)

    def rows(self, chosen: NDArray[np.integer]) -> Any:
        sources = np.broadcast_to(chosen[:, None], (len(chosen), self.shape[1]))
        return self.remix(Remix.unmoved(sources))

    def remix(self, remix: Remix) -> Any:
        if isinstance(self._table, Frame):
            return _remix_file(self._table, remix)
        if isinstance(self._table, nw.DataFrame):
            return _remix_frame(self._table, remix)
        array = _remix_array(self._table, remix)
        return self._sparse_type(array) if self._sparse_type else array


def _remix_array(real: NDArray[Any], remix: Remix) -> NDArray[Any]:
    array, is_moved = np.take_along_axis(real, remix.sources, axis=0), remix.is_moved
    if array.dtype.kind == "O":
        is_moved = is_moved & np.vectorize(lambda cell: type(cell) in (int, float), [bool])(array)
    if array.dtype.kind in "iufO":
        array[is_moved] = _as_type(remix.numbers[is_moved], array.dtype)
    return array


def _moved_dates(column: Any, rows: NDArray[np.intp], seconds: NDArray[np.float64]) -> Any:
    """By adding a duration, which keeps the column's time zone."""
    moments = column.cast(nw.Datetime("us")) if column.dtype == nw.Date else column
    durations = np.zeros(len(column), "timedelta64[us]")
    microseconds = np.round(1e6 * seconds) - moments[rows].dt.timestamp("us").to_numpy()
    durations[rows] = microseconds.astype(np.int64)
    moved = moments + nw.new_series(column.name, durations, backend=column.implementation)
    return moved.cast(column.dtype).alias(column.name)


def _remix_frame(real: nw.DataFrame[Any], remix: Remix) -> Any:
    columns: list[Any] = []
    for j, column in enumerate(real.iter_columns()):
        column = nw.maybe_reset_index(column[remix.sources[:, j].astype(np.int64)])
        rows = np.flatnonzero(remix.is_moved[:, j])
        if len(rows) and (column.dtype.is_float() or column.dtype.is_integer()):
            values = _as_type(remix.numbers[rows, j], np.dtype(str(column.dtype).lower()))
            column = column.scatter(rows.tolist(), values)
        elif len(rows) and column.dtype in (nw.Datetime, nw.Date):
            column = _moved_dates(column, rows, remix.numbers[rows, j])
        columns.append(column.to_frame())
    return nw.concat(columns, how="horizontal").to_native()  # from_dict drops pandas' category type


def _remix_file(real: Frame, remix: Remix) -> Frame:
    def column(j: int) -> Source:
        if remix.is_moved[:, j].any():
            return Source.of_numbers(remix.numbers[:, j])
        return real.column(j).pick(remix.sources[:, j].astype(np.int64))

    return replace(real, shape=remix.sources.shape, column=column)


def _as_type(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        largest = limits.max - (limits.max >> 53)  # that a float64 holds exactly
        values = np.clip(values, limits.min, largest)
    return values.astype(dtype)
