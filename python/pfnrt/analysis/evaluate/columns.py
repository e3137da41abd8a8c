"""How each column was read, and what it held."""

from dataclasses import dataclass, replace

import numpy as np

from pfnrt.analysis.evaluate.dataset import Dataset
from pfnrt.analysis.subjects import Floats
from pfnrt.tables.cells import category_name
from pfnrt.tables.descriptions import DERIVED, how_read
from pfnrt.tables.schema import Column, Kind, Schema


@dataclass(frozen=True)
class ColumnReading:
    name: str
    read_as: str  # or why it is left out
    missing: float  # the share of rows; NaN for free text, and for a column that is left out
    range: str  # of numbers or dates


def _range(kind: Kind, values: Floats) -> str:
    if np.isnan(values).all():
        return ""
    if kind == Kind.NUMBER:
        return f"{np.nanmin(values):.10g} to {np.nanmax(values):.10g}"
    if kind == Kind.DATE:
        ends = np.nanmin(values), np.nanmax(values)
        return " to ".join(category_name((round(moment),)) for moment in ends)
    return ""


def _as_fitted(whole: Schema, fitted: Schema | None) -> Schema:
    """The whole table knows each column's spelling and categories; only a fit knows the rest."""

    def column(j: int, read: Column) -> Column:
        if read.kind != Kind.TEXT:
            return read
        if fitted is None:
            return replace(read, kind=Kind.IGNORED, reason="it is free text")
        return fitted.columns[j]

    columns = [column(j, read) for j, read in enumerate(whole.columns)]
    derived = [slot for slot in (fitted or whole).derived if slot.kind in DERIVED]
    return Schema(columns, derived, fitted.used if fitted else None)


def describe_columns(data: Dataset, fitted: Schema | None) -> list[ColumnReading]:
    """`fitted` is a fold's schema, if the estimator has one."""
    readings, measured = how_read(_as_fitted(data.schema, fitted)), set(data.measured)
    return [
        ColumnReading(
            column.name,
            readings[j],
            float(np.isnan(data.codes[:, j]).mean()) if j in measured else np.nan,
            _range(column.kind, data.codes[:, j]),
        )
        for j, column in enumerate(data.schema.columns)
    ]
