"""Synthetic rows as a table of the caller's own kind, which is all that a foreign teacher reads."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.frames import Frame, as_frame

# By column: which rows have a moved number or date, and every row's as a number.
Moves = dict[int, tuple[NDArray[np.intp], NDArray[np.float64]]]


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
        self._table, self.shape = table, tuple(table.shape)
        self.moves_dates = isinstance(table, nw.DataFrame)  # even then, not those that are text

    def rows(self, chosen: NDArray[np.integer]) -> Any:
        return self.remix(np.broadcast_to(chosen[:, None], (len(chosen), self.shape[1])))

    def remix(self, sources: NDArray[np.integer], moves: Moves | None = None) -> Any:
        """`sources` is (rows, columns): the real row that each cell is from."""
        if isinstance(self._table, Frame):
            return _remix_file(self._table, sources, moves or {})
        if isinstance(self._table, nw.DataFrame):
            return _remix_frame(self._table, sources, moves or {})
        array = _remix_array(self._table, sources, moves or {})
        return self._sparse_type(array) if self._sparse_type else array


def _remix_array(real: NDArray[Any], sources: NDArray[np.integer], moves: Moves) -> NDArray[Any]:
    array = np.take_along_axis(real, sources, axis=0)
    for j, (rows, numbers) in moves.items() if array.dtype.kind in "iufO" else ():
        if array.dtype.kind == "O":
            rows = rows[[type(cell) in (int, float) for cell in array[rows, j]]]
        array[rows, j] = _as_type(numbers[rows], array.dtype)
    return array


def _moved_dates(column: Any, rows: NDArray[np.intp], seconds: NDArray[np.float64]) -> Any:
    """By adding a duration, which keeps the column's time zone."""
    moments = column.cast(nw.Datetime("us")) if column.dtype == nw.Date else column
    durations = np.zeros(len(column), "timedelta64[us]")
    microseconds = np.round(1e6 * seconds) - moments[rows].dt.timestamp("us").to_numpy()
    durations[rows] = microseconds.astype(np.int64)
    moved = moments + nw.new_series(column.name, durations, backend=column.implementation)
    return moved.cast(column.dtype).alias(column.name)


def _remix_frame(real: nw.DataFrame[Any], sources: NDArray[np.integer], moves: Moves) -> Any:
    columns: list[Any] = []
    for j, column in enumerate(real.iter_columns()):
        column = nw.maybe_reset_index(column[sources[:, j].astype(np.int64)])
        rows, numbers = moves.get(j, (np.empty(0, np.intp), np.empty(0)))
        if len(rows) and (column.dtype.is_float() or column.dtype.is_integer()):
            values = _as_type(numbers[rows], np.dtype(str(column.dtype).lower()))
            column = column.scatter(rows.tolist(), values)
        elif len(rows) and column.dtype in (nw.Datetime, nw.Date):
            column = _moved_dates(column, rows, numbers[rows])
        columns.append(column.to_frame())
    return nw.concat(columns, how="horizontal").to_native()  # from_dict drops pandas' category type


def _remix_file(real: Frame, sources: NDArray[np.integer], moves: Moves) -> Frame:
    def column(j: int) -> Source:
        if j in moves:
            return Source.of_numbers(moves[j][1])
        return real.column(j).pick(sources[:, j].astype(np.int64))

    return replace(real, shape=sources.shape, column=column)


def _as_type(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        largest = limits.max - (limits.max >> 53)  # that a float64 holds exactly
        values = np.clip(values, limits.min, largest)
    return values.astype(dtype)
