"""Rows whose cells have names, though they are no dicts: named tuples, dataclasses and the like."""

import dataclasses
import re
import warnings
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from pfnrt.tables.matching import listing, resembles

# Where a class lists its fields: in named tuples and SQLAlchemy, Pydantic, msgspec, and Spark.
FIELD_LISTS = ("_fields", "__pydantic_fields__", "__struct_fields__", "__fields__")
# A named tuple has its position in place of a name such as "Monthly Spend".
LOST_NAME = re.compile(r"_\d+")


def fields_of(row: Any) -> tuple[str, ...]:
    """Empty for anything else."""
    if dataclasses.is_dataclass(row):
        return tuple(field.name for field in dataclasses.fields(row))
    if isinstance(row, np.void):
        return row.dtype.names or ()
    if isinstance(row, SimpleNamespace):
        return tuple(vars(row))
    if type(row).__module__ == "sqlite3":
        return tuple(row.keys())
    if hasattr(type(row), "__attrs_attrs__"):
        return tuple(field.name for field in row.__attrs_attrs__)
    lists = (name for name in FIELD_LISTS if hasattr(type(row), name) or isinstance(row, tuple))
    return tuple(next(filter(None, (getattr(row, name, None) for name in lists)), ()))


def _cells(row: Any, fields: tuple[str, ...]) -> Sequence[Any]:
    """In the order of `fields`. A plain tuple is taken to have them."""
    own = fields_of(row) or fields
    is_sequence = isinstance(row, Sequence | np.void)
    cells = tuple(row) if is_sequence else [getattr(row, name, None) for name in own]
    is_row = (is_sequence and not isinstance(row, str)) or own is not fields
    if not is_row or len(cells) != len(fields) or (own != fields and set(own) != set(fields)):
        raise ValueError(f"Not every row has the fields of the first: {listing(fields)}")
    return cells if own == fields else [cells[own.index(name)] for name in fields]


def columns_of(rows: Sequence[Any]) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """The first row's fields, and a column for each."""
    fields, kind = fields_of(rows[0]), type(rows[0])
    is_fixed = issubclass(kind, tuple) and hasattr(kind, "_fields")
    cells = [row if is_fixed and type(row) is kind else _cells(row, fields) for row in rows]
    return fields, list(zip(*cells, strict=True))


def go_by_name(fields: Sequence[str], fitted: Sequence[str]) -> bool:
    """Or else by position, as plain tuples do."""
    kept = {j: name for j, name in enumerate(fields) if not LOST_NAME.fullmatch(name)}
    if not fitted:
        return len(kept) == len(fields)
    if len(fields) != len(fitted):
        return True
    if all(resembles(name, fitted[j]) for j, name in kept.items()):
        return False
    if any(resembles(name, other) for name in kept.values() for other in fitted):
        return True
    warnings.warn(
        f"The rows' fields ({listing(fields)}) are taken in order, as none names a column "
        f"({listing(fitted)})",
        stacklevel=2,
    )
    return False
