"""One view of arrays, lists of rows, and the frames of pandas, Polars, Arrow and DuckDB."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt._runtime import Source
from pfnrt.tables import named_rows, sources
from pfnrt.tables.cells import Cell, CellError, counted_from_zero
from pfnrt.tables.schema import Kind, Schema
from pfnrt.tables.spelling import FILE_ADVICE, FRAME_ADVICE, Notation, Spelling

# For each column whose own type is categorical: its levels if they have an order, or else None.
Typed = Mapping[int, Sequence[Cell] | None]
# Up to so many rows, a pandas frame turns into objects sooner than it gives a Series a column.
FEW_ROWS = 64
# So does a longer one that is nearly all numbers, and has no dates, which are slow as objects.
FEW_ROWS_OF_NUMBERS, NUMBER_FRACTION = 256, 0.9
SLOW_SCALARS = {np.int64, np.int32, np.float32, np.bool_}  # the runtime reads Python's own sooner


@dataclass(frozen=True)
class Frame:
    shape: tuple[int, ...]
    column: Callable[[int], Source]  # by position
    names: list[Hashable] | None = None
    typed: Callable[[], Typed] = dict  # only a fit asks
    spelling: Spelling | None = field(default=None, compare=False)  # of a file's text
    density: float = 1.0  # the share of its cells that a sparse matrix stores
    locate: Callable[[int], str] = counted_from_zero  # where a row is, for a message
    notations: list[Notation] | None = None  # of a file that has been arranged for a fit

    def take(self, rows: NDArray[np.intp]) -> "Frame":
        return replace(
            self,
            shape=(len(rows), self.shape[1]),
            column=lambda j: self.column(j).pick(rows),
            locate=lambda row: self.locate(int(rows[row])),
        )

    def select(self, places: Sequence[int]) -> "Frame":
        def typed() -> Typed:
            known = self.typed()
            return {j: known[place] for j, place in enumerate(places) if place in known}

        names = self.names and [self.names[place] for place in places]
        shape = (self.shape[0], len(places))
        return replace(
            self, shape=shape, column=lambda j: self.column(places[j]), names=names, typed=typed
        )

    def arrange(self, names: Sequence[Hashable], places: Mapping[int, int]) -> "Frame":
        """A frame of `names`, whose column j is this one's `places[j]`, or else all gaps."""
        gaps = Source.of_numbers(np.broadcast_to(np.nan, self.shape[0]))

        def column(j: int) -> Source:
            return self.column(places[j]) if j in places else gaps

        shape = (self.shape[0], len(names))
        return replace(self, shape=shape, column=column, names=[*names], typed=dict)

    def refusal(self, error: CellError) -> ValueError:
        """The error, with the row as this table's owner would look for it."""
        advice = FILE_ADVICE if self.spelling else FRAME_ADVICE
        located = f"{error.cause} ({self.locate(error.row)})"
        return ValueError(f"{located}. {advice}" if error.has_another_spelling else located)


def _from_sparse(X: Any) -> Frame:
    _runtime.check_limits(0, X.shape[1], 0)
    matrix = X.tocsc(copy=True)
    matrix.sum_duplicates()
    density = matrix.nnz / max(X.shape[0] * X.shape[1], 1)
    return Frame(X.shape, lambda j: sources.from_sparse(matrix, j), density=density)


def from_named_rows(rows: Sequence[Any], fitted: Sequence[str] = ()) -> Frame:
    """`fitted` are the names of the fit that it is for, if there is one and it has names."""
    fields, columns = named_rows.columns_of(rows)
    if fitted and fields[0] == "Index" and "Index" not in fitted:  # as itertuples gives it
        fields, columns = fields[1:], columns[1:]
    names: list[Any] | None = [*fields] if named_rows.go_by_name(fields, fitted) else None
    shape = (len(rows), len(fields))
    return Frame(shape, lambda j: Source.of_objects(columns[j], fields[j]), names)


def from_records(records: Sequence[Mapping[Any, Any]], names: Sequence[Hashable]) -> Frame:
    def column(j: int) -> Source:
        return Source.of_objects([record.get(names[j]) for record in records], names[j])

    return Frame((len(records), len(names)), column, [*names])


def _from_array(X: Any) -> Frame:
    if hasattr(X, "tocsc") and X.ndim == 2:
        return _from_sparse(X)
    if isinstance(X, list | tuple) and X and is_named_row(X[0]):
        return from_named_rows(X)
    if isinstance(X, Mapping):
        raise ValueError("X is one dict, but a table is needed: pass a list of dicts, or a frame")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in sources.NUMERIC else object), np.nan)
    is_list = isinstance(X, list | tuple)
    array = np.asarray(X, object if is_list else None)  # or numbers beside text would become text
    if is_list and array.ndim == 1 and any(isinstance(row, list | tuple) for row in X):
        raise ValueError("The rows of X differ in length")
    if array.dtype.names and array.ndim == 1:
        names: list[Any] = list(array.dtype.names)
        shape = (len(array), len(names))
        return Frame(shape, lambda j: sources.from_numpy(array[names[j]], names[j]), names)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows and columns, but X is a {type(X).__name__} of "
            f"{array.ndim} dimensions. Reshape your data: one row is X.reshape(1, -1)"
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    return Frame(array.shape, lambda j: sources.from_numpy(array[:, j], j))


def _from_pandas(frame: Any) -> Frame:
    names = frame.columns.tolist()
    arrays = [sources.array_of(series) for _, series in frame.items()]

    def typed() -> Typed:
        orders: dict[int, list[Cell] | None] = {}
        for j, array in enumerate(arrays):
            if array.dtype.name == "category":
                levels = sources.from_pandas(array.categories.array, names[j])
                orders[j] = levels.factorise()[0] if array.ordered else None
            elif (column := sources.arrow_column(array, names[j])) and column.is_dictionary:
                orders[j] = sources.arrow_order(column)
        return orders

    return Frame(frame.shape, lambda j: sources.from_pandas(arrays[j], names[j]), names, typed)


def _from_stream(X: Any) -> Frame:
    """The index that pandas leaves in an Arrow table is no feature, as it was none in pandas."""
    has_schema = type(X).__module__.startswith("pyarrow")
    index = ((has_schema and X.schema.pandas_metadata) or {}).get("index_columns", ())
    read = _runtime.read_arrow(X)
    columns = [column for column in read if column.name not in index]

    def typed() -> Typed:
        return {j: sources.arrow_order(c) for j, c in enumerate(columns) if c.is_dictionary}

    shape = (len(read[0]) if read else 0, len(columns))
    return Frame(shape, lambda j: sources.from_arrow(columns[j]), [c.name for c in columns], typed)


def _from_other(X: Any) -> Frame:
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return as_frame(frame.collect().to_native())
    if not isinstance(frame, nw.DataFrame):
        return _from_array(X)
    if nw.Object not in frame.schema.dtypes():
        return _from_stream(frame)
    names = frame.columns  # Python objects have no Arrow form
    return Frame(
        frame.shape, lambda j: Source.of_objects(frame[:, j].to_list(), names[j]), [*names]
    )


def _is_stream(X: Any) -> bool:
    """Of a table that can be read as it is: not a single column, a lazy query or objects."""
    kind = type(X)
    if not hasattr(kind, "__arrow_c_stream__") or kind.__name__ in ("Series", "ChunkedArray"):
        return False
    if kind.__module__.startswith("polars"):
        return kind.__name__ == "DataFrame" and not any(t.is_object() for t in X.dtypes)
    return True


def _is_pandas(X: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def is_mapping(X: Any) -> bool:
    """Or one row of a pandas frame. SciPy's dok matrices are dicts too."""
    if isinstance(X, Mapping):
        return not hasattr(X, "toarray")
    return type(X).__name__ == "Series" and hasattr(X, "index") and X.index.dtype.kind == "O"


def is_named_row(X: Any) -> bool:
    return not isinstance(X, Frame) and bool(named_rows.fields_of(X))


def is_record(X: Any) -> bool:
    return is_mapping(X) or is_named_row(X)


def as_frame(X: Any) -> Frame:
    if isinstance(X, Frame):
        return X
    if isinstance(X, np.ndarray | list | tuple):
        return _from_array(X)
    if _is_pandas(X):
        return _from_pandas(X)
    return _from_stream(X) if _is_stream(X) else _from_other(X)


def as_record(X: Any, names: Sequence[str]) -> dict[str, Any] | None:
    """A pandas frame of one row with just these columns, which is read soonest as a record."""
    if not (_is_pandas(X) and len(X) == 1 and X.columns.tolist() == list(names)):
        return None
    cell_at = X.iat  # unlike a whole row, it seeks no type for all columns, and rounds no integer
    cells = [cell_at[0, j] for j in range(len(names))]
    plain = [cell.item() if type(cell) in SLOW_SCALARS else cell for cell in cells]
    record = dict(zip(names, plain, strict=True))
    return record if len(record) == len(names) else None


def most_rows_as_objects(schema: Schema) -> int:
    kinds = [column.kind for column in schema.columns]
    is_plain = kinds.count(Kind.NUMBER) >= NUMBER_FRACTION * len(kinds) and Kind.DATE not in kinds
    return FEW_ROWS_OF_NUMBERS if is_plain else FEW_ROWS


def frame_to_predict(X: Any, few_rows: int = FEW_ROWS) -> Frame:
    """As `as_frame`, but a fit has settled the columns' kinds, so their types need not be seen."""
    if not (_is_pandas(X) and len(X) <= few_rows):
        return as_frame(X)
    names, cells = X.columns.tolist(), X.to_numpy(object).T
    return Frame(X.shape, lambda j: Source.of_objects(cells[j], names[j]), names)
