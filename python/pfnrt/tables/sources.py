"""One column of an array or a pandas frame as cells, read in place where its type allows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source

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


def from_pandas(array: Any, name: object) -> Source:
    """`array` is a NumPy array or one of pandas' own."""
    if isinstance(array, np.ndarray):
        return from_numpy(array, name)
    dtype = array.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        chunks = array.__arrow_array__()
        if hasattr(chunks, "__arrow_c_stream__"):  # since PyArrow 16
            return Source.of_arrow(chunks)
    elif dtype.kind in "Mm":
        return Source.of_ticks(array.asi8, TICKS_A_SECOND[array.unit], dtype.kind == "M")
    elif dtype.name == "category" and len(dtype.categories) <= 64 * len(array):
        return from_pandas(dtype.categories.array, name).pick(array.codes)
    elif dtype.name.startswith("period"):
        return from_pandas(array.to_timestamp(), name)
    elif dtype.kind in NUMERIC and hasattr(dtype, "numpy_dtype"):  # with a mask, or plain
        values = Source.of_numbers(array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)))
        return values.pick(np.where(array.isna(), -1, np.arange(len(array))))
    return Source.of_objects(np.asarray(array, object).tolist(), name)
