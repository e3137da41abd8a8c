"""Invented rows as a table of the caller's own kind, which is all that a foreign teacher reads."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pfnrt.tables.frames import as_frame


class RealTable:
    """An array, a sparse matrix, a list of rows, or a frame."""

    def __init__(self, X: Any) -> None:
        table = nw.from_native(X, pass_through=True)
        self._sparse_type = type(X) if hasattr(X, "toarray") else None
        if isinstance(table, nw.LazyFrame):
            table = table.collect()
        if not isinstance(table, nw.DataFrame):
            as_frame(X)  # says what is wrong with anything that is not a table
            table = X.toarray() if self._sparse_type else np.asarray(X)
            if table.dtype.kind == "U" and isinstance(X, list | tuple):
                table = np.array(X, object)
        self._table = table

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._table.shape)

    def rows(self, chosen: NDArray[np.integer]) -> Any:
        return self.remix(np.broadcast_to(chosen[:, None], (len(chosen), self.shape[1])))

    def remix(self, sources: NDArray[np.integer], moved: NDArray[np.float64] | None = None) -> Any:
        """Each cell is from the row that `sources` names.

        In a column of numbers, what is not NaN in `moved` takes its place.
        """
        moved = np.full(sources.shape, np.nan) if moved is None else moved
        if isinstance(self._table, np.ndarray):
            table = np.take_along_axis(self._table, sources, axis=0)
            is_moved = ~np.isnan(moved)
            if table.dtype.kind == "O":
                is_moved &= np.vectorize(lambda cell: type(cell) in (int, float), [bool])(table)
            if table.dtype.kind in "iufO":
                table[is_moved] = _as_type(moved[is_moved], table.dtype)
            return self._sparse_type(table) if self._sparse_type else table

        columns = {}
        for j, column in enumerate(self._table.iter_columns()):
            column = nw.maybe_reset_index(column[sources[:, j].astype(np.int64)])
            rows = np.flatnonzero(~np.isnan(moved[:, j]))
            if len(rows) and (column.dtype.is_float() or column.dtype.is_integer()):
                values = _as_type(moved[rows, j], np.dtype(str(column.dtype).lower()))
                column = column.scatter(rows.tolist(), values)
            columns[column.name] = column
        return nw.from_dict(columns, backend=self._table.implementation).to_native()


def _as_type(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iu":
        values = np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)
