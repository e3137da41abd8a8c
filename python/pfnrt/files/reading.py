"""A file as features, a target, and the columns that say how to fit or validate."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.files.arranging import whole_for
from pfnrt.files.opening import Dialect, open_table
from pfnrt.files.tables import TableFile
from pfnrt.predictor.decisions import find_class
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables.categories import point_out_twins
from pfnrt.tables.cells import Cell, category_name
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Kind
from pfnrt.tables.spelling import Outcome, Readings

REGRESSION_HINT = "it needs classes. To predict a number, use --task regression"
MOST_FRACTIONAL_CLASSES = 10
# The argument of `fit` and `evaluate` that a column of each role gives.
ARGUMENTS = {"weight": "sample_weight", "group": "groups", "exposure": "exposure"}


@dataclass(frozen=True)
class LabelledTable:
    features: Frame
    targets: NDArray[Any]  # to train on, labels as text or numbers; see also `read_test`
    per_row: dict[str, Any]  # an array for some of the ARGUMENTS
    categorical: list[str] | None = None


def _as_written(cell: Cell) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, tuple):
        return category_name(cell)
    return "" if cell is None else str(cell).strip()


def _texts(column: Frame) -> NDArray[np.object_]:
    cells, places = column.column(0).factorise()
    return np.array([_as_written(cell) for cell in cells], object)[places]


def _readings(frame: Frame, j: int = 0) -> Readings:
    return Readings(str((frame.names or ())[j]), frame.column(j), Kind.NUMBER)


def _refuse_gaps(table: TableFile, column: Frame, is_gap: NDArray[np.bool_]) -> None:
    if len(rows := np.flatnonzero(is_gap)):
        name = (column.names or [])[0]
        others = f", nor have {len(rows) - 1} more" if len(rows) > 1 else ""
        raise ValueError(f"{table.name}: {column.locate(rows[0])} has no {name!r}{others}")


def _labels(table: TableFile, column: Frame) -> NDArray[np.object_]:
    texts, readings = _texts(column), _readings(column)
    name = readings.name
    values, outcomes = readings[table.spelling.styles[Kind.NUMBER].closest(readings)]
    numeric = outcomes.max() != Outcome.STRAY and outcomes.max() != Outcome.GAP
    _refuse_gaps(table, column, np.isnan(values) if numeric else texts == "")
    distinct = list(dict.fromkeys(texts.tolist()))
    for word in {"NA", "N/A", "NaN", "NULL", "?"}.intersection(distinct):
        warnings.warn(f"{word!r} in {name!r} is taken as a class, not as missing", stacklevel=2)
    point_out_twins(distinct, "classes")
    if len(distinct) > MOST_FRACTIONAL_CLASSES:
        if numeric and (len(distinct) == len(texts) or (values % 1).any()):
            raise ValueError(
                f"{name!r} is continuous, with {len(distinct)} values: {REGRESSION_HINT}"
            )
        if len(distinct) == len(texts):
            raise ValueError(f"{name!r} differs in every row: it needs classes")
    if numeric:
        from pfnrt.estimators.labels import point_to_regression

        point_to_regression(len(distinct), len(texts))
    return texts


def _numbers(table: TableFile, column: Frame) -> NDArray[np.float64]:
    """NaN for a gap. Anything else that is no finite number is an error that names its row."""
    readings, styles = _readings(column), table.spelling.styles[Kind.NUMBER]
    styles.observe(readings)
    values, outcomes = readings[styles.choose(readings) or styles.allowed[0]]
    if len(bad := np.flatnonzero((outcomes == Outcome.STRAY) | np.isinf(values))):
        raise ValueError(
            f"{table.name}: {column.locate(bad[0])} has {readings.source.describe(bad[0])} for "
            f"{readings.name!r}, which must be a finite number"
        )
    return values


def sizes_of(table: TableFile, role: str, column: Frame) -> NDArray[np.float64]:
    """Weights or exposures, which every row must have."""
    values = _numbers(table, column)
    _refuse_gaps(table, column, np.isnan(values))
    if len(negative := np.flatnonzero(values < 0)):
        raise ValueError(f"{table.name}: {column.locate(negative[0])} has a negative {role}")
    return values


def _groups(column: Frame) -> NDArray[np.object_]:
    texts = _texts(column).tolist()
    return np.array([None if _runtime.is_missing_code(text) else text for text in texts], object)


def _per_row(table: TableFile, columns: Mapping[str, Frame]) -> dict[str, NDArray[Any]]:
    return {
        ARGUMENTS[role]: _groups(column) if role == "group" else sizes_of(table, role, column)
        for role, column in columns.items()
    }


def read_training(
    path: Path,
    dialect: Dialect,
    target: str,
    threads: int | None = None,
    is_regression: bool = False,
    categorical: Sequence[str] | None = None,
    **roles: str,
) -> LabelledTable:
    """`roles` name the columns of the weight, group and exposure, which are no features."""
    with open_table(path, dialect, [target], threads) as table:
        _runtime.check_limits(0, len(table.header) - 1, 0)
        special = [table.position(name) for name in (target, *roles.values())]
        if len(set(special)) < len(special):
            raise ValueError(
                "--target, --weight, --group and --exposure must name different columns"
            )
        named = [name for name in table.header if name and name not in table.index]
        features = [place for place in map(table.position, named) if place not in special]
        frame = table.read([*features, *special])
        table.require_rows(frame.shape[0])
        styles = table.spelling.styles[Kind.NUMBER]
        if (is_regression or roles.keys() - {"group"}) and not styles.shown:
            for j in range(frame.shape[1]):  # any column may show these numbers' decimal mark
                styles.observe(_readings(frame, j))
        of_target, *others = (frame.select([j]) for j in range(len(features), frame.shape[1]))
        if is_regression:
            targets: NDArray[Any] = _numbers(table, of_target)
            _refuse_gaps(table, of_target, np.isnan(targets))
        else:
            targets = _labels(table, of_target)
        return LabelledTable(
            frame.select(range(len(features))),
            targets,
            _per_row(table, dict(zip(roles, others, strict=True))),
            [table.header[table.position(name)] for name in categorical or ()] or None,
        )


def _class_codes(column: Frame, classes: NDArray[Any]) -> NDArray[np.float64]:
    texts = _texts(column)
    distinct, places = np.unique(texts, return_inverse=True)
    codes = np.array([find_class(classes, text) for text in distinct.tolist()], float)[places]
    if len(strays := np.flatnonzero(np.isnan(codes) & (texts != ""))):
        warnings.warn(
            f"Labels that are not classes are ignored, such as {str(texts[strays[0]])!r} in row "
            f"{strays[0] + 1}; there are {len(strays):,}",
            stacklevel=2,
        )
    return codes


def read_test(
    table: TableFile, predictor: Predictor, target: str | None, **roles: str
) -> LabelledTable:
    """It has the fit's columns. Its targets are class codes or numbers, and NaN where unknown."""

    def column(name: str) -> Frame:
        return table.read([table.position(name)])

    features = whole_for(table, predictor.schema)
    table.require_rows(features.shape[0])
    if target is None:
        targets = np.full(features.shape[0], np.nan)
    elif predictor.is_regression:
        targets = _numbers(table, column(target))
    else:
        targets = _class_codes(column(target), predictor.labels)
    columns = {role: column(name) for role, name in roles.items()}
    return LabelledTable(features, targets, _per_row(table, columns))
