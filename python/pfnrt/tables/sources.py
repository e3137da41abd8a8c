"""One column of an array or a pandas frame as cells, read in place where its type allows."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import ArrowColumn, Source, read_arrow
from pfnrt.tables.cells import Cell, zone_name
from pfnrt.tables.periods import Periods

NUMERIC = "fiub"
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def from_numpy(values: NDArray[Any], name: object) -> Source:
    kind = values.dtype.kind
    if kind in NUMERIC:
        return Source.of_numbers(values)
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}")
    if kind not in "Mm":
        return Source.of_objects(values.tolist(), name)
    unit, step = np.datetime_data(values.dtype)
    if unit not in TICKS_A_SECOND or step != 1 or not values.dtype.isnative:
        values, unit = values.astype(f"{kind}8[us]"), "us"
    return Source.of_ticks(values.view(np.int64), TICKS_A_SECOND[unit], kind == "M")


def as_vector(values: Any) -> NDArray[Any]:
    """Text stays objects: NumPy's own would pad every row to the longest, and name a NaN "nan"."""
    if np.ma.isMaskedArray(values):
        return np.asarray(np.ma.filled(values.astype(object), np.nan))
    if not isinstance(getattr(values, "dtype", None), np.dtype):
        objects = np.asarray(values, object)
        if any(isinstance(cell, str) for cell in objects.flat):
            return objects
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "T" else array


def from_sparse(matrix: Any, j: int) -> Source:
    """`matrix` is in SciPy's canonical CSC form."""
    filled = slice(matrix.indptr[j], matrix.indptr[j + 1])
    values = from_numpy(matrix.data[filled], j)
    return Source.of_sparse(matrix.shape[0], matrix.indices[filled], values)


def from_arrow(column: ArrowColumn) -> Source:
    if column.metadata("ARROW:extension:name") != "pandas.period":
        return column
    frequency = json.loads(column.metadata("ARROW:extension:metadata"))["freq"]
    starts = Periods.of(frequency, column.name).starts(column.parse(False, "", 0)[0])
    return from_numpy(starts, column.name)


def arrow_order(column: ArrowColumn) -> list[Cell] | None:
    """The levels of a dictionary, if they have an order."""
    return from_arrow(column.dictionary()).factorise()[0] if column.is_ordered else None


def arrow_column(array: Any, name: object) -> ArrowColumn | None:
    """Of a pandas array that Arrow holds."""
    if getattr(array.dtype, "storage", None) != "pyarrow":
        return None
    chunks = array.__arrow_array__()
    is_exported = hasattr(chunks, "__arrow_c_stream__")  # since PyArrow 16
    return read_arrow(chunks, str(name))[0] if is_exported else None


def array_of(series: Any) -> Any:
    """What holds a pandas column's cells, without a copy."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def from_pandas(array: Any, name: object) -> Source:
    """`array` is a NumPy array or one of pandas' own."""
    if isinstance(array, np.ndarray):
        return from_numpy(array, name)
    dtype = array.dtype
    if (column := arrow_column(array, name)) is not None:
        return from_arrow(column)
    if dtype.kind in "Mm" and hasattr(array, "asi8"):
        ticks = Source.of_ticks(array.asi8, TICKS_A_SECOND[array.unit], dtype.kind == "M")
        zone = getattr(dtype, "tz", None)
        return ticks if zone is None else ticks.in_zone(zone_name(zone))
    if dtype.name == "category" and len(dtype.categories) <= 64 * len(array):
        return from_pandas(dtype.categories.array, name).pick(array.codes)
    if dtype.name.startswith("period"):
        return from_pandas(array.to_timestamp(), name)
    if dtype.kind in NUMERIC and hasattr(dtype, "numpy_dtype"):  # with a mask, or plain
        values = Source.of_numbers(array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)))
        return values.pick(np.where(array.isna(), -1, np.arange(len(array))))
    return Source.of_objects(np.asarray(array, object).tolist(), name)
